drivers_sources += files('changes.c', 'interface.c', 'nic_driver.c', 'pci_device.c', 'resources.c', 'system_files.c')
