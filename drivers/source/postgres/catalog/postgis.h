/* What PostGIS's cast of a geometry to json takes from spatial_ref_sys: the names of the SRIDs. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

/* The shape of a geometry, to be freed. NULL if the role may not read spatial_ref_sys. */
char *postgis_geometry_shape(struct database *database, PGconn *connection);
/* Changes whenever that shape might. It is 0 without PostGIS. */
uint64_t postgis_fingerprint(struct database *database);
