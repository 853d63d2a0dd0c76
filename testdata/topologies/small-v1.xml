<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc.dtd">
<topology>
  <object type="Machine" cpuset="0x00000fff" os_index="0" allowed_cpuset="0x000007be">
    <object type="NUMANode" cpuset="0x000001c7" os_index="0">
      <object type="Socket" cpuset="0x000001c7" os_index="0">
        <info name="CPUModel" value="Example  processor "/>
        <object type="Cache" cpuset="0x000001c7" depth="3" cache_type="0">
          <object type="Cache" cpuset="0x00000041" depth="2" cache_type="0">
            <object type="Core" cpuset="0x00000041" os_index="0">
              <object type="PU" cpuset="0x00000001" os_index="0"/>
              <object type="PU" cpuset="0x00000040" os_index="6"/>
            </object>
          </object>
          <object type="Cache" cpuset="0x00000082" depth="2" cache_type="0">
            <object type="Core" cpuset="0x00000082" os_index="1">
              <object type="PU" cpuset="0x00000002" os_index="1"/>
              <object type="PU" cpuset="0x00000080" os_index="7"/>
            </object>
          </object>
          <object type="Cache" cpuset="0x00000104" depth="2" cache_type="0">
            <object type="Core" cpuset="0x00000104" os_index="2">
              <object type="PU" cpuset="0x00000004" os_index="2"/>
              <object type="PU" cpuset="0x00000100" os_index="8"/>
            </object>
          </object>
        </object>
      </object>
      <object type="Bridge" bridge_type="0-1">
        <object type="PCIDev" pci_busid="0000:02:00.0" pci_type="0300 [1002:515e] [0000:0000] 00" pci_link_speed="0.000000"/>
        <object type="PCIDev" pci_busid="0000:03:00.0" pci_type="0200 [8086:1521] [0000:0000] 00" pci_link_speed="1.000000">
          <object type="OSDev" name="eno1" osdev_type="2"/>
        </object>
        <object type="PCIDev" pci_busid="0000:17:00.0" pci_type="0302 [10de:20b0] [0000:0000] 00" pci_link_speed="31.507692">
          <object type="OSDev" name="nvml0" osdev_type="1">
            <info name="GPUModel" value="Example GPU"/>
            <info name="NVIDIAUUID" value="GPU-1a2b3c00-0000-4000-8000-000000000000"/>
          </object>
        </object>
        <object type="PCIDev" pci_busid="0000:17:00.1" pci_type="0403 [10de:1aef] [0000:0000] 00" pci_link_speed="0.000000"/>
        <object type="PCIDev" pci_busid="0000:18:00.0" pci_type="0680 [10de:1af1] [0000:0000] 00" pci_link_speed="0.000000"/>
      </object>
    </object>
    <object type="NUMANode" cpuset="0x00000e38" os_index="8">
      <object type="Socket" cpuset="0x00000e38" os_index="1">
        <info name="CPUModel" value="Example  processor "/>
        <object type="Cache" cpuset="0x00000e38" depth="3" cache_type="0">
          <object type="Cache" cpuset="0x00000208" depth="2" cache_type="0">
            <object type="Core" cpuset="0x00000208" os_index="0">
              <object type="PU" cpuset="0x00000008" os_index="3"/>
              <object type="PU" cpuset="0x00000200" os_index="9"/>
            </object>
          </object>
          <object type="Cache" cpuset="0x00000410" depth="2" cache_type="0">
            <object type="Core" cpuset="0x00000410" os_index="1">
              <object type="PU" cpuset="0x00000010" os_index="4"/>
              <object type="PU" cpuset="0x00000400" os_index="10"/>
            </object>
          </object>
          <object type="Cache" cpuset="0x00000820" depth="2" cache_type="0">
            <object type="Core" cpuset="0x00000820" os_index="2">
              <object type="PU" cpuset="0x00000020" os_index="5"/>
              <object type="PU" cpuset="0x00000800" os_index="11"/>
            </object>
          </object>
        </object>
      </object>
      <object type="Bridge" bridge_type="0-1">
        <object type="PCIDev" pci_busid="0000:65:00.0" pci_type="1200 [1002:74a1] [0000:0000] 00" pci_link_speed="31.507692">
          <object type="OSDev" name="rsmi0" osdev_type="1">
            <info name="AMDUUID" value="123456789abcdef"/>
          </object>
        </object>
        <object type="PCIDev" pci_busid="0000:66:00.0" pci_type="0207 [15b3:101b] [0000:0000] 00" pci_link_speed="15.753846">
          <object type="OSDev" name="ib0" osdev_type="2"/>
          <object type="OSDev" name="mlx5_0" osdev_type="3"/>
        </object>
      </object>
    </object>
    <object type="NUMANode" cpuset="0x00000000" os_index="1"/>
    <object type="NUMANode" cpuset="0x00000000" os_index="2"/>
  </object>
</topology>
