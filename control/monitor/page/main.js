// Asks for an overview once a second, and shows it.
import { drawChart } from "./chart.js";
import { showCores } from "./cores.js";
import { byId } from "./elements.js";
import { isRunning, showFeeds, troubledFirst } from "./feeds.js";
import { ROUND_SECONDS, activityOf, nameOf, worstFirst } from "./frontier.js";
import { count, duration, moment, plural, secondsOf, size, visible } from "./units.js";

const INTERVAL_MS = 1000;
const PATIENCE_MS = 8000;
const ROUND_COUNTS = Array.from({ length: 30 }, (_, index) => [1, 2, 5][index % 3] * 10 ** Math.floor(index / 3));

/** @type {Overview | null} */
let shown = null;
let pointer = { x: -1, y: -1 };

/** @param {Feed} feed */
function troubleOf(feed) {
    if (feed.otherwise_healthy)
        return `${feed.name}: ${plural(feed.tables_set_aside, "table")} set aside`;
    if (!isRunning(feed))
        return `${feed.name} is ${feed.state} by an error`;
    const gap = feed.sources.find(source => source.activity === "set aside");
    if (gap)
        return `${feed.name}: ${nameOf(gap)} is set aside until it is rescanned`;
    const sources = worstFirst(feed.sources).filter(source => source.lagging || !source.up);
    if (sources.length === 0)
        return `${feed.name}: ${feed.error || "it is behind"}`;
    return `${feed.name}: ${nameOf(sources[0])} is ${duration(sources[0].lag_seconds)} behind ` +
        `(${activityOf(sources[0])})${sources.length > 1 ? `, and ${sources.length - 1} more` : ""}`;
}

/** @param {string} tone @param {string} text */
function showVerdict(tone, text) {
    byId("verdict").className = tone;
    byId("verdict").textContent = visible(text);
    document.title = tone === "good" ? "Tidemark" : "(!) Tidemark";
}

/** @param {Overview} overview */
function judge({ feeds, cores }) {
    const stalled = cores.find(core => core.stalled);
    const [worst] = troubledFirst(feeds);
    if (stalled !== undefined)
        showVerdict("lagging", `Core ${stalled.core} is stalled`);
    else if (worst !== undefined && !worst.healthy)
        showVerdict("lagging", troubleOf(worst));
    else
        showVerdict("good", "Healthy");
}

/** @param {Overview} overview */
function showHistory({ feeds, history }) {
    const last = (/** @type {number[]} */ values) => values[values.length - 1] || 0;
    byId("rows").textContent = `${count(last(history.rows_per_second))} rows/s`;
    byId("bytes").textContent = `${size(last(history.bytes_per_second))}/s`;
    byId("rows-chart").className = "chart fine";
    drawChart(byId("rows-chart"), history.age_seconds, history.rows_per_second, { steps: ROUND_COUNTS, format: count });

    const running = feeds.filter(isRunning);
    const sources = running.flatMap(feed => feed.sources);
    const lagging = sources.filter(source => source.lagging).length;
    byId("lag").textContent =
        duration(running.length > 0 ? Math.max(...running.map(feed => Number(feed.lag_seconds))) : null);
    byId("lag").className = lagging > 0 ? "lagging" : "";
    byId("lag-note").textContent = `${lagging || "none"} of ${plural(sources.length, "source")} lagging`;
    byId("lag-chart").className = `chart ${lagging > 0 ? "lagging" : "good"}`;
    drawChart(byId("lag-chart"), history.age_seconds, history.lag_seconds, { steps: ROUND_SECONDS, format: duration });
}

function showTip() {
    const tip = byId("tip");
    const under = document.elementFromPoint(pointer.x, pointer.y);
    const owner = under && under.closest("[data-tip]");
    tip.textContent = owner && owner.getAttribute("data-tip");
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.max(Math.min(pointer.x + 14, innerWidth - tip.offsetWidth - 24), 0)}px`;
    tip.style.top = `${Math.min(pointer.y + 14, innerHeight - tip.offsetHeight - 8)}px`;
}

function draw() {
    if (shown === null)
        return;
    byId("process").textContent =
        `${shown.release} · up ${duration(Math.round(secondsOf(shown.time) - secondsOf(shown.started)))}`;
    showHistory(shown);
    showCores(shown.cores);
    /* Drawing again would take away text that is selected, such as an error that is being copied. */
    const selection = getSelection();
    if (selection === null || selection.isCollapsed || !byId("feeds").contains(selection.anchorNode))
        showFeeds(shown.feeds);
    showTip();
}

/** @returns {Promise<Overview | string>} the overview, or why there is none */
async function ask() {
    const patience = new AbortController();
    setTimeout(() => patience.abort(), PATIENCE_MS);
    try {
        const answer = await fetch("overview.json", { signal: patience.signal });
        return answer.ok ? await answer.json() : (await answer.text()).trim().slice(0, 80);
    } catch (error) {
        return "the process does not answer";
    }
}

async function refresh() {
    const answer = await ask();
    setTimeout(refresh, INTERVAL_MS);
    document.body.classList.toggle("stale", typeof answer === "string");
    if (typeof answer === "string") {
        showVerdict("lagging", `No figures${shown !== null ? ` since ${moment(shown.time)}` : ""}: ${answer}`);
    } else {
        judge(shown = answer);
        draw();
    }
}

addEventListener("resize", draw);
addEventListener("pointermove", event => {
    pointer = { x: event.clientX, y: event.clientY };
    showTip();
});
refresh();
