package server

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ownerOf asks the kernel which user has the far end of a connection to a port
// of the loopback address. A socket that was closed meanwhile seems to be
// root's, so only one that is still established counts as connected.
func ownerOf(peer *unix.SockaddrInet4, port int) (user int, connected bool, err error) {
	if user, connected, err = ownerByNetlink(peer, port); err == nil {
		return user, connected, nil
	}
	// A kernel without socket diagnostics still has the table, which takes
	// milliseconds to read.
	return ownerByTable(peer, port)
}

const stateEstablished = 1

// socketID is the kernel's inet_diag_sockid.
type socketID struct {
	SourcePort, DestinationPort [2]byte
	Source, Destination         [16]byte
	Interface                   uint32
	Cookie                      [2]uint32
}

// The offsets in the kernel's inet_diag_msg, which follows a netlink header.
const (
	diagnosisState = unix.SizeofNlMsghdr + 1
	diagnosisUser  = unix.SizeofNlMsghdr + 64
	diagnosisEnd   = unix.SizeofNlMsghdr + 72
)

func ownerByNetlink(peer *unix.SockaddrInet4, port int) (user int, connected bool, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, false, err
	}
	defer unix.Close(fd)
	const anyState, anyCookie = ^uint32(0), ^uint32(0)
	request := struct {
		Header                 unix.NlMsghdr
		Family, Protocol, _, _ uint8
		States                 uint32
		ID                     socketID
	}{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, States: anyState, ID: socketID{Cookie: [2]uint32{anyCookie, anyCookie}}}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	binary.BigEndian.PutUint16(request.ID.SourcePort[:], uint16(peer.Port))
	binary.BigEndian.PutUint16(request.ID.DestinationPort[:], uint16(port))
	copy(request.ID.Source[:], peer.Addr[:])
	copy(request.ID.Destination[:], loopback[:])
	message, _ := binary.Append(nil, binary.NativeEndian, request)
	if _, err := unix.Write(fd, message); err != nil {
		return 0, false, err
	}
	var answer [1024]byte
	n, err := unix.Read(fd, answer[:])
	if err != nil || n < diagnosisEnd || binary.NativeEndian.Uint16(answer[4:]) != unix.SOCK_DIAG_BY_FAMILY {
		return 0, false, errors.Join(errors.New("the kernel did not describe the socket"), err)
	}
	return int(binary.NativeEndian.Uint32(answer[diagnosisUser:])), answer[diagnosisState] == stateEstablished, nil
}

func ownerByTable(peer *unix.SockaddrInet4, port int) (user int, connected bool, err error) {
	table, err := os.ReadFile("/proc/net/tcp")
	address := func(host [4]byte, port int) string {
		return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(host[:]), port)
	}
	ends := fmt.Sprintf(" %s %s %02X ", address(peer.Addr, peer.Port), address(loopback, port), stateEstablished)
	_, row, found := strings.Cut(string(table), ends)
	row, _, _ = strings.Cut(row, "\n")
	const userColumn = 3 // after the queues, the timer and the retransmissions
	columns := strings.Fields(row)
	if !found || len(columns) <= userColumn {
		return 0, false, err
	}
	user, err = strconv.Atoi(columns[userColumn])
	return user, err == nil, err
}
