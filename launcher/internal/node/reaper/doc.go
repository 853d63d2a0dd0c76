// Package reaper tells whose an orphan is, where several runs share a node.
//
// The kernel gives an orphan to the nearest subreaper above it, and forgets where
// it came from. So each partition of a farm has a subreaper of its own, which
// starts one locale at a time and lasts as long as the agent. Whatever is below it
// belongs to that locale, also after setsid, and "no children" means that the
// partition is free.
package reaper
