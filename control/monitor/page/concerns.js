// What needs attention, worst first, at the top of the page.
import { folded } from "./choices.js";
import { having, html, keyed, named } from "./elements.js";
import { anchorOf } from "./feeds.js";
import { visible } from "./units.js";

const LISTED = 4;

/** @param {Concern} concern */
function line({ severity, kind, feed, text, summary }) {
    return keyed(feed !== null ? `feed ${feed}` : `${kind} ${summary}`, html("li", severity,
        feed !== null && having(html("a", "", named(feed)), { href: `#${anchorOf(feed)}` }), feed !== null && " ",
        html("span", "", visible(text))));
}

/**
 * Notices are folded by themselves, so that many troubles do not hide a paused feed.
 * @param {Concern[]} concerns
 */
export function concernsCard(concerns) {
    const lists = ["trouble", "notice"].flatMap(severity => {
        const some = concerns.filter(concern => concern.severity === severity);
        return some.length === 0 ? []
            : [keyed(severity, folded(severity, some, LISTED, listed => html("ul", "", ...listed.map(line))))];
    });
    return keyed("concerns", html("section", "concerns", html("h2", "label", "Needs attention"), ...lists));
}
