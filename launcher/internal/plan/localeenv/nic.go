package localeenv

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/golaunch/golaunch/launcher/internal/base/environ"
	"github.com/golaunch/golaunch/topology"
)

// bindNIC points UCX, libfabric and gloo at the locale's NIC. NCCL is left alone,
// since its list must be the same for all of a node's locales.
func (j *Job) bindNIC(c *changes, nic *topology.NIC) {
	if j.BindNIC && nic != nil {
		*c = append(*c, nicVariables(nic)...)
	}
}

func nicVariables(nic *topology.NIC) (c changes) {
	device, ip := namesOf(nic)
	if ip != "" {
		c.set("GLOO_SOCKET_IFNAME", ip)
		c.set("FI_TCP_IFACE", ip)
		c.set("FI_SOCKETS_IFACE", ip)
	}
	if number, isSlingshot := strings.CutPrefix(ip, "hsn"); isSlingshot && device == "" {
		c.set("FI_CXI_DEVICE_NAME", "cxi"+number)
	}
	if device == "" {
		if ip != "" {
			c.set("UCX_NET_DEVICES", ip)
		}
		return c
	}
	if strings.HasPrefix(device, "cxi") { // UCX has no transport for it
		c.set("FI_CXI_DEVICE_NAME", device)
		return c
	}
	c.set("UCX_NET_DEVICES", device+":"+strconv.Itoa(cmp.Or(nic.Port, 1)))
	switch unit, isOmniPath := strings.CutPrefix(device, "hfi1_"); {
	case isOmniPath:
		c.set("FI_OPX_HFI_SELECT", unit)
		c.set("HFI_UNIT", unit)
	case nic.Class == topology.Fabric && ip == "" && (strings.HasPrefix(device, "efa") || strings.HasPrefix(device, "rdmap")):
		c.set("FI_EFA_IFACE", device)
		return c
	}
	c.set("FI_VERBS_DEVICE_NAME", device)
	if ip != "" {
		c.set("FI_VERBS_IFACE", ip)
	}
	return c
}

// namesOf returns a NIC's RDMA device and IP interface; either may be empty.
// A topology saved without interfaces has one name, whose form says which it is.
func namesOf(nic *topology.NIC) (device, ip string) {
	stem := strings.TrimRight(nic.Name, "0123456789")
	isInterface := nic.Class != topology.Fabric && nic.Class != topology.RDMA ||
		stem == "hsn" || stem == "ib" || stem == "eth" || strings.HasPrefix(stem, "en")
	if nic.Name == nic.Interface || nic.Interface == "" && isInterface {
		return "", nic.Name
	}
	return nic.Name, nic.Interface
}

func (j *Job) nicWarning(nic *topology.NIC, node *topology.Node) string {
	if !j.BindNIC {
		return ""
	}
	if nic == nil || nic.Name == "" {
		return "--bind-nic: a locale has no NIC whose name is known, so its libraries choose for themselves"
	}
	for _, change := range nicVariables(nic) {
		if key := environ.Key(change); j.Inherited.Get(key) != "" {
			return "--bind-nic replaces your " + key + "; drop one of the two"
		}
	}
	device, ip := namesOf(nic)
	if ip != "" {
		return ""
	}
	unbound := "gloo"
	// libfabric matches a device by the start of its name.
	if slices.ContainsFunc(node.NICs, func(other topology.NIC) bool { return other.Name != device && strings.HasPrefix(other.Name, device) }) {
		unbound = "gloo, and perhaps libfabric,"
	}
	return fmt.Sprintf("--bind-nic: a NIC has no IP interface, so %s may use another", unbound)
}
