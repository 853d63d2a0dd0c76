package topology

import "testing"

func TestProbeIntel(t *testing.T) {
	f := twoSockets()
	for address, entries := range map[string][]string{
		"0000:00:02.0": {"drm/renderD128/dev", "drm/card0/gt/gt0/id", "drm/card0/gt/gt1/id"},
		"0000:18:00.0": {"drm/renderD129/dev", "drm/card1/gt/gt0/id", "drm/card1/gt/gt1/id"},
		"0000:42:00.0": {"drm/renderD130/dev"}, // withheld
		"0000:6c:00.0": {"drm/renderD131/dev", "tile0/gt0/id", "tile0/gt1/id"},
		"0000:7c:00.0": {}, // passed to a guest
	} {
		f.device(address, pciID{0x0380, pciIntel, 0x0bd6}, "0,2")
		for _, entry := range entries {
			f[pciFolder+address+"/"+entry] = ""
		}
	}
	f = f.with(files{"dev/dri/renderD128": "", "dev/dri/renderD129": "", "dev/dri/renderD131": ""})
	gpus, _ := probeFiles(t, f)
	same(t, "tiles", gpus, "0:18:00.0::0,2 1:18:00.0::0,2 2:6c:00.0::0,2")
	same(t, "a snapshot", intelNames(mustLoad(t, f.write(t))), "0=0.0 1=0.1 2=1 3=2 4=3")
}
