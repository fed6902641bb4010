// In a cluster: each node, with its feeds and load.
import { folded } from "./choices.js";
import { html, keyed, named, table } from "./elements.js";
import { percent, size } from "./units.js";

const LISTED = 8;
const FEEDS_NAMED = 6;
/** @type {Record<string, string>} the worst first */
const TONES = { "out of reach": "trouble", down: "notice", stopping: "idle", drained: "idle", up: "ok" };

/** @param {ClusterNode} node */
function feedsOf({ feeds }) {
    return html("span", "list",
        ...feeds.slice(0, FEEDS_NAMED).flatMap((name, index) => [index > 0 && ", ", named(name)]),
        feeds.length > FEEDS_NAMED && ` and ${feeds.length - FEEDS_NAMED} more`);
}

/** @type {import("./elements.js").Column<ClusterNode>[]} */
const COLUMNS = [
    { heading: "Node", cell: node => named(node.name) },
    { heading: "State", kind: "words", cell: node => node.state },
    { heading: "Feeds", kind: "words", cell: feedsOf },
    { heading: "Release", cell: node => node.release || "" },
    { heading: "Load", cell: node => `${size(node.load)}/s` },
    { heading: "Busy", cell: node => node.busy !== undefined ? percent(node.busy) : "" },
];

/** @param {Cluster} cluster */
export function nodesCard({ node, nodes, nodes_up }) {
    const order = Object.keys(TONES);
    const sorted = [...nodes].sort((a, b) => order.indexOf(a.state) - order.indexOf(b.state));
    return keyed("nodes", html("section", "nodes",
        html("div", "heading", html("h2", "", "Nodes"),
            html("span", "caption",
                `${nodes_up} of ${nodes.length} up · the cores and relays shown are those of `, named(node))),
        html("div", "members", folded("nodes", sorted, LISTED,
            listed => table(COLUMNS, listed, each => ({ key: each.name, tone: TONES[each.state] || "idle" }))))));
}
