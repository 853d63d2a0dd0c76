// Package meter measures what locales use, and looks into why one has failed.
package meter
