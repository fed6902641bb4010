// Asks for an overview once a second, and shows it. The process judges health; the page only shows the verdict.
import { concernsCard } from "./concerns.js";
import { coresCard } from "./cores.js";
import { html, keyed } from "./elements.js";
import { feedCards, refreshOpenTables } from "./feeds.js";
import { nodesCard } from "./nodes.js";
import { patch } from "./patch.js";
import { firstSteps, relaysCard } from "./relays.js";
import { ask } from "./requests.js";
import { lagCard, throughputCard } from "./trends.js";
import { duration, moment, secondsOf, visible } from "./units.js";

const INTERVAL_MS = 1000;

/** @type {Overview | null} */
let shown = null;
/** @type {string | null} why the last request failed */
let failure = null;
let isDrawDue = false;

/** @param {string} id */
function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * A screen reader speaks each change to it, so it is touched only when it changes.
 * @param {Verdict} verdict
 */
function showVerdict({ severity, text }) {
    const element = byId("verdict");
    if (element.className === severity && element.textContent === visible(text))
        return;
    element.className = severity;
    element.textContent = visible(text);
    document.title = `${severity === "trouble" ? "(!) " : ""}${visible(text)} · Tidemark`;
}

/** @param {Overview} overview */
function cards(overview) {
    const { cluster, concerns, feeds, relays } = overview;
    return [
        ...concerns.length > 0 ? [concernsCard(concerns)] : [],
        ...feeds.length === 0 && relays !== null ? [firstSteps(relays)] : [
            keyed("summary", html("div", "summary", throughputCard(overview), lagCard(overview),
                coresCard(overview.cores)))],
        ...cluster !== undefined ? [nodesCard(cluster)] : [],
        ...feedCards(overview, failure !== null),
        ...relays !== null ? [relaysCard(relays)] : [],
    ];
}

function draw() {
    isDrawDue = false;
    document.body.classList.toggle("stale", failure !== null);
    if (failure !== null)
        showVerdict({
            severity: "trouble",
            text: `No figures${shown !== null ? ` since ${moment(shown.time)}` : ""}: ${failure}`,
        });
    if (shown === null)
        return;
    if (failure === null)
        showVerdict(shown.verdict);
    const uptime = duration(Math.round(secondsOf(shown.time) - secondsOf(shown.started)));
    patch(byId("process"), [new Text(`Tidemark ${shown.release} · up ${uptime}`)]);
    patch(byId("main"), cards(shown));
}

async function refresh() {
    const answer = await ask("overview.json", "verdict");
    setTimeout(refresh, INTERVAL_MS);
    failure = typeof answer === "string" ? answer : null;
    if (failure === null) {
        shown = answer;
        refreshOpenTables();
    }
    draw();
}

addEventListener("redraw", () => {
    if (!isDrawDue)
        requestAnimationFrame(draw);
    isDrawDue = true;
});
refresh();
