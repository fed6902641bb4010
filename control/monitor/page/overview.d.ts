// The part of overview.json that the page reads. Only the type checker reads this file.

interface Source {
    name: string;
    activity: string;
    error: string | null;
    high_water: string | null;
    up: boolean;
    lagging: boolean;
    scanning: boolean;
    lag_seconds: number | null;
    scan_percent: number | null;
    rows_per_second: number;
    retained_log_bytes: number;
    ranges: number;
    lagging_ranges: number;
}

interface IcebergTable {
    table: string;
    stopped: boolean;
    error: string | null;
    snapshot_time: string | null;
    rows: number;
    data_files: number;
    delete_files: number;
    waiting_bytes: number;
    compactions: number;
    expired_snapshots: number;
}

interface Feed {
    name: string;
    state: string;
    healthy: boolean;
    otherwise_healthy: boolean;
    set_aside: { source: string; table: string; reason: string }[];
    tables_set_aside: number;
    iceberg_tables: IcebergTable[];
    iceberg_table_count: number;
    error: string | null;
    resolved: string | null;
    lag_seconds: number | null;
    rows_total: number;
    bytes_total: number;
    delivery: { spooled_bytes: number; up: boolean } | null;
}

interface RunningFeed extends Feed {
    lagging_threshold_seconds: number;
    rows_per_second: number;
    last_commit_seconds: number;
    sources: Source[];
    busiest_tables: { name: string; rows_per_second: number }[];
}

interface Core {
    core: number;
    drained: boolean;
    stalled: boolean;
    busy: number;
    blocked: number;
    rows: number;
    ranges: number;
}

interface Overview {
    release: string;
    time: string;
    started: string;
    feeds: Feed[];
    cores: Core[];
    history: {
        age_seconds: number[];
        rows_per_second: number[];
        bytes_per_second: number[];
        lag_seconds: (number | null)[];
    };
}
