// Each core's load.
import { pickOf, pickable } from "./choices.js";
import { having, html, track } from "./elements.js";
import { figureCard } from "./trends.js";
import { percent, plural, rows } from "./units.js";

const CAPTIONED_MAX = 3;

/** @param {Core} core */
function meter(core) {
    return having(html("div", "meter", html("span", "", String(core.core)),
        core.stalled ? track(["trouble", 1])
        : track([core.drained ? "idle" : "fine", core.busy], ["notice", core.blocked]),
        html("span", "", core.stalled ? "stalled" : core.drained ? "drained" : percent(core.busy))),
    { "data-core": core.core });
}

/** @param {Core} core */
function caption(core) {
    return `${plural(core.ranges, "range")} · ${rows(core.rows)} · ${percent(core.blocked)} disk wait`;
}

/**
 * With no room for all captions, there is one for the core that is pointed at.
 * @param {Core[]} cores
 */
function manyMeters(cores) {
    const core = cores[pickOf("cores", cores.length) || 0];
    const indexAt = (/** @type {PointerEvent} */ event) => {
        const under = /** @type {Element} */ (event.target).closest("[data-core]");
        return under !== null ? Number(under.getAttribute("data-core")) : core.core;
    };
    return html("div", "",
        pickable(html("div", "meters many", ...cores.map(meter)),
            { key: "cores", label: "Each core's load", count: cores.length, first: 0, indexAt }),
        html("p", "caption", `Core ${core.core}: ${caption(core)}`));
}

/** @param {Core[]} cores */
export function coresCard(cores) {
    const mean = (/** @type {"busy" | "blocked"} */ field) =>
        percent(cores.reduce((sum, core) => sum + core[field], 0) / cores.length);
    return figureCard("cores", "Cores", `${mean("busy")} busy`, `${mean("blocked")} waiting for the disk`,
        cores.length > CAPTIONED_MAX ? manyMeters(cores) : html("div", "meters",
            ...cores.map(core => html("div", "", meter(core), html("p", "caption", caption(core))))));
}
