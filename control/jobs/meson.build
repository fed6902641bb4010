control_sources += files('holdings.c', 'job.c', 'job_delivery.c', 'job_file.c', 'job_loss.c', 'job_spec.c')
