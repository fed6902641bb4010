// A feed's tables. The process searches and sorts them, and sends one page, so their number does not matter.
import { redraw } from "./choices.js";
import { button, having, html, keyed, named, table, track } from "./elements.js";
import { ask } from "./requests.js";
import { count, moment, plural, visible } from "./units.js";

const PAGE_SIZE = 20;
const ORDERS = [["state", "Worst first"], ["rate", "Busiest"], ["name", "By name"]];

/** @param {Table} row */
function stateOf({ state, scan_percent }) {
    return scan_percent === null ? state
        : html("span", "progress", `${state} ${scan_percent}%`, track(["scanning", scan_percent / 100]));
}

/** @type {import("./elements.js").Column<Table>[]} */
const COLUMNS = [
    { heading: "Table", cell: row => named(row.table) },
    { heading: "State", kind: "words", cell: stateOf },
    { heading: "Rows/s", cell: row => count(row.rows_per_second) },
    { heading: "Complete up to", cell: row => moment(row.complete) },
];

/** @param {Table} row */
function describe(row) {
    const tone = row.severity === "trouble" ? "trouble" : row.state === "scanning" ? "scanning" : "fine";
    return { key: row.table, tone, note: row.reason };
}

export class TablesView {
    /** @param {string} feed */
    constructor(feed) {
        this.query = { feed, match: "", sort: "state", offset: 0, limit: PAGE_SIZE };
        /** @type {TablePage | string} or what to say in its place */
        this.page = "Loading…";
        this.isAsking = false;
    }

    /** One request at a time. If the viewer has chosen something else meanwhile, that is asked for next. */
    async refresh() {
        if (this.isAsking)
            return;
        const query = this.query;
        const fields = Object.entries(query).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
        this.isAsking = true;
        const answer = await ask(`tables.json?${fields.join("&")}`, "tables");
        this.isAsking = false;
        if (query !== this.query) {
            this.refresh();
        } else if (typeof answer !== "string" && query.offset > 0 && query.offset >= answer.matched) {
            this.choose({ offset: 0 });
        } else {
            this.page = typeof answer === "string" ? `No tables to show: ${answer}` : answer;
            redraw();
        }
    }

    /** @param {{match?: string, sort?: string, offset?: number}} change */
    choose(change) {
        this.query = { ...this.query, offset: 0, ...change };
        this.refresh();
        redraw();
    }

    controls() {
        const search = having(html("input", ""), { type: "search", value: this.query.match, spellcheck: false,
            maxlength: 200, placeholder: "Find a table", "aria-label": "Find a table" });
        search.oninput = event => this.choose({ match: /** @type {HTMLInputElement} */ (event.target).value });
        return html("div", "controls", search, html("div", "orders", ...ORDERS.map(([sort, label]) =>
            having(button(label, () => this.choose({ sort })), { "aria-pressed": sort === this.query.sort }))));
    }

    /** @param {TablePage} page */
    pager({ total, matched, offset, tables }) {
        /* A button that is disabled would lose the focus. */
        const turn = (/** @type {string} */ label, /** @type {number} */ to) => {
            const exists = to >= 0 && to < matched;
            return matched > PAGE_SIZE &&
                having(button(label, () => exists && this.choose({ offset: to })), { "aria-disabled": !exists });
        };
        const [from, to, all] = [offset + 1, offset + tables.length, matched].map(it => it.toLocaleString("en"));
        const range = matched > PAGE_SIZE ? `${from}–${to} of ` : "";
        return keyed("pager", html("div", "pager",
            html("span", "", range + (matched < total ? `${all} found among ` : "") + plural(total, "table")),
            turn("Previous", offset - PAGE_SIZE), turn("Next", offset + PAGE_SIZE)));
    }

    draw() {
        const page = this.page;
        if (typeof page === "string")
            return html("div", "tables", this.controls(), html("p", "caption", visible(page)));
        return html("div", "tables", this.controls(),
            !page.known && html("p", "caption",
                "The feed is not running, so only its Iceberg tables and those set aside are known."),
            page.tables.length > 0 && table(COLUMNS, page.tables, describe), this.pager(page));
    }
}
