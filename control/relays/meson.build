relays_sources = []
