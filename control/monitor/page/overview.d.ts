// The parts of overview.json and tables.json that the page reads. Only the type checker reads this file.

interface Verdict {
    severity: "ok" | "notice" | "trouble";
    text: string;
}

interface Concern extends Verdict {
    kind: string;
    summary: string;
    feed: string | null;
}

interface Source {
    name: string;
    activity: string;
    error: string | null;
    high_water: string | null;
    severity: Verdict["severity"];
    rank: number;
    scanning: boolean;
    lag_seconds: number | null;
    clock_ahead_seconds: number | null;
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
    condition: string;
    node?: string;
    movable?: boolean;
    severity: Verdict["severity"];
    rank: number;
    concern: Concern | null;
    sources: unknown[];
    set_aside: { source: string; table: string; reason: string }[];
    tables_set_aside: number;
    iceberg_tables: IcebergTable[];
    iceberg_table_count: number;
    error: string | null;
    error_is_set_aside: boolean;
    sink_complete: string | null;
    sink_lag_seconds: number | null;
    published_rows: number;
    published_bytes: number;
    held_log_bytes: number | null;
    held_log_time: string | null;
    delivery: { spooled_bytes: number } | null;
}

interface RunningFeed extends Feed {
    lag_seconds: number | null;
    lagging_threshold_seconds: number;
    rows_per_second: number;
    last_commit_time: string | null;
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

interface Key {
    name: string;
    state: string;
    sources: string[];
    source_count: number;
    connected: number;
    address: string | null;
    silent: boolean;
}

interface Refusal {
    reason: string;
    text: string;
    key: string | null;
    source: string | null;
    address: string;
    count: number;
    age_seconds: number;
}

interface Relays {
    connected: number;
    keys: Key[];
    key_count: number;
    refusals: Refusal[];
}

interface ClusterNode {
    name: string;
    state: string;
    release: string | null;
    feeds: string[];
    load: number;
    busy?: number;
}

interface Cluster {
    node: string;
    nodes: ClusterNode[];
    nodes_up: number;
}

interface Overview {
    cluster?: Cluster;
    release: string;
    time: string;
    started: string;
    verdict: Verdict;
    concerns: Concern[];
    rows_per_second: number;
    lag: Verdict & { seconds: number | null };
    relays: Relays | null;
    feeds: Feed[];
    cores: Core[];
    history: {
        age_seconds: number[];
        rows_per_second: number[];
        bytes_per_second: number[];
        sink_lag_seconds: (number | null)[];
    };
}

interface Table {
    table: string;
    state: string;
    severity: Verdict["severity"];
    rows_per_second: number;
    complete: string | null;
    scan_percent: number | null;
    reason: string | null;
}

interface TablePage {
    total: number;
    matched: number;
    offset: number;
    known: boolean;
    tables: Table[];
}
