drivers_sources += files('changes.c', 'pci_device.c', 'resources.c', 'system_files.c')
