//go:build !linux

package link

import "net"

func hostAnswers(net.Conn) bool { return false }
