// Under `serve`: the keys, their relays, who was refused, and the steps to a first feed.
import { folded } from "./choices.js";
import { html, keyed, named, table } from "./elements.js";
import { ago, count, plural } from "./units.js";

const LISTED = 8;
const STATES = ["silent", "no relay", "connected", "revoked"];

/** @param {Key} key */
function stateOf({ state, silent, connected }) {
    return state === "revoked" ? state : silent ? "silent" : connected > 0 ? "connected" : "no relay";
}

/** @param {Key} key */
function sourcesOf({ sources, source_count }) {
    const unlisted = source_count - sources.length;
    return html("span", "list", ...sources.flatMap((name, index) => [index > 0 && ", ", named(name)]),
        unlisted > 0 && ` and ${unlisted.toLocaleString("en")} more`);
}

/** @type {import("./elements.js").Column<Key>[]} */
const KEY_COLUMNS = [
    { heading: "Key", cell: key => named(key.name) },
    { heading: "Relay", kind: "words", cell: stateOf },
    { heading: "From", kind: "words", cell: key => (key.address || "").replace(/:\d+$/, "") },
    { heading: "Sources", kind: "words", cell: sourcesOf },
    { heading: "Served", cell: key => `${key.connected} of ${key.source_count}` },
];

/** @type {import("./elements.js").Column<Refusal>[]} */
const REFUSAL_COLUMNS = [
    { heading: "Key", cell: ({ key }) => key !== null ? named(key) : "no known key" },
    { heading: "From", kind: "words", cell: ({ address }) => address },
    { heading: "Why", kind: "words",
        cell: ({ source, text }) => html("span", "", source !== null && named(source), source !== null && ": ", text) },
    { heading: "Times", cell: refusal => count(refusal.count) },
    { heading: "Last", cell: refusal => ago(refusal.age_seconds) },
];

/** @param {Key} key */
function describeKey({ name, silent, connected }) {
    return { key: name, tone: silent ? "trouble" : connected > 0 ? "ok" : "idle" };
}

/** @param {Refusal} refusal */
function describeRefusal({ reason, key, source, address }) {
    return { key: JSON.stringify([reason, key, source, address]), tone: "notice" };
}

/** @param {Relays} relays */
export function relaysCard({ connected, keys, key_count, refusals }) {
    const sorted = [...keys].sort((a, b) => STATES.indexOf(stateOf(a)) - STATES.indexOf(stateOf(b)));
    const unlisted = key_count > keys.length ? `, of which ${keys.length.toLocaleString("en")} are listed` : "";
    return keyed("relays", html("section", "relays",
        html("div", "heading", html("h2", "", "Relays"), html("span", "caption",
            `${plural(connected, "source")} served · ${plural(key_count, "key")}${unlisted}`)),
        keys.length > 0 && keyed("keys", html("div", "keys",
            folded("keys", sorted, LISTED, listed => table(KEY_COLUMNS, listed, describeKey)))),
        refusals.length > 0 && keyed("refusals", html("div", "refusals", html("h3", "", "Refused"),
            folded("refusals", refusals, LISTED, listed => table(REFUSAL_COLUMNS, listed, describeRefusal))))));
}

/** @param {string} text @param {string} command @param {boolean} isDone */
function step(text, command, isDone) {
    return html("li", isDone ? "ok" : "", html("p", "", text, isDone && html("span", "badge", "done")),
        html("code", "", ...command.split(/( )/).map(word => word === " " ? word : html("span", "", word))));
}

/** @param {Relays} relays */
export function firstSteps({ connected, keys }) {
    return keyed("steps", html("section", "steps", html("h2", "", "Make a first feed"), html("ol", "",
        step("On this host, make a key for a source.",
            "(umask 077; tidemark key create KEY --source SOURCE > relay.key)",
            keys.some(key => key.state === "valid")),
        step("Copy the key to a host beside the database, and start a relay there.",
            "tidemark-relay --key-file relay.key --source SOURCE=postgres:///DATABASE", connected > 0),
        step("On this host, make the feed.", "tidemark feed create FEED --source SOURCE --sink FOLDER", false))));
}
