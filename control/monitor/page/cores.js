// Each core's load.
import { byId, html, meter, withTip } from "./elements.js";
import { count, percent, plural } from "./units.js";

const CAPTIONED_MAX = 3;
const ROWS_MAX = 5;

/** @param {Core} core */
function coreMeter(core) {
    const note = core.stalled ? "stalled" : core.drained ? "drained" : "";
    const bar = meter(html("span", "", String(core.core)),
        core.stalled ? [["lagging", 1]] : [[core.drained ? "idle" : "fine", core.busy], ["troubled", core.blocked]],
        core.stalled ? "stall" : core.drained ? "off" : percent(core.busy));
    return withTip(bar, `Core ${core.core} ${note}`, `${percent(core.busy)} busy`,
        `${percent(core.blocked)} waiting for the disk`, plural(core.ranges, "range"));
}

/** @param {Core} core */
function captioned(core) {
    return html("div", "", coreMeter(core),
        html("p", "note", `${plural(core.ranges, "range")} · ${count(core.rows)} rows so far`));
}

/** @param {Core[]} cores */
export function showCores(cores) {
    const mean = (/** @type {"busy" | "blocked"} */ field) =>
        percent(cores.reduce((sum, core) => sum + core[field], 0) / cores.length);
    byId("load").textContent = `${mean("busy")} busy`;
    byId("load-note").textContent = `${mean("blocked")} waiting for the disk`;
    byId("cores").className = cores.length > ROWS_MAX ? "many" : "";
    byId("cores").replaceChildren(...cores.map(cores.length <= CAPTIONED_MAX ? captioned : coreMeter));
}
