tidemark_relay_sources = []
