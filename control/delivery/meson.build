delivery_sources = files('bucket.c', 'delivery.c', 'record.c', 'topic_names.c', 'topics.c', 'uploads.c')
