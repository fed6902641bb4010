// Asks the process, and puts into words whatever else may answer.

const PATIENCE_MS = 8000;
const REASON_LENGTH_MAX = 120;

/**
 * The process refuses in plain text. A proxy's own page is not shown.
 * @param {Response} answer
 */
async function reasonOf(answer) {
    const isPlain = String(answer.headers.get("Content-Type")).startsWith("text/plain");
    return isPlain && (await answer.text()).trim().slice(0, REASON_LENGTH_MAX) ||
        `a proxy answered ${answer.status} ${answer.statusText}`.trim();
}

/**
 * @param {string} path @param {string} field one that the right answer has
 * @returns {Promise<any>} the answer, or a string that says why there is none
 */
export async function ask(path, field) {
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
    try {
        const answer = await fetch(path, { signal: patience.signal });
        if (!answer.ok)
            return await reasonOf(answer);
        const value = JSON.parse(await answer.text());
        if (field in Object(value))
            return value;
    } catch (error) {
        if (!(error instanceof SyntaxError))
            return "the process does not answer";
    } finally {
        clearTimeout(timer);
    }
    return "something else answers here, such as a login page; reload to see it";
}
