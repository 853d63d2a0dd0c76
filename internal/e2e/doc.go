// Package e2e tests the built commands with real processes: on this machine, on
// a Slurm and sshd cluster in namespaces, and in a multi-socket QEMU guest.
package e2e
