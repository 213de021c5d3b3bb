// Finds hosts, flaws and rows for what was typed or pasted.
"use strict";

/** @param {string} text */
function squeeze(text) {
    return text.toLowerCase().replace(/[^a-z0-9]/g, "");
}

/** @param {Topic} topic */
function namesOf(topic) {
    const numbers = topic.cves.map((cve) => cve.replace(/^CVE/, ""));
    return [topic.name, topic.title, ...topic.aliases, ...topic.cves, ...numbers].map(squeeze).filter(Boolean);
}

/**
 * By any name or CVE, however it is capitalised or hyphenated.
 * @param {string} query
 */
function findTopic(query) {
    return data.topics.find((topic) => topic.name === query) ||
        data.topics.find((topic) => namesOf(topic).includes(squeeze(query)));
}

/** @param {string} query */
function suggestTopics(query) {
    const wanted = squeeze(query);
    return wanted.length < 3 || /^\d+$/.test(wanted) ? [] : data.topics.filter((topic) =>
        namesOf(topic).some((name) => name.includes(wanted)));
}

/** @param {Row} row */
function textOfRow(row) {
    return row.cells.map((cell) => [cell.text, cell.detail, ...cell.flaws].join(" ")).join(" ");
}

/** @param {Row} row */
function hostsOfRow(row) {
    return row.cells.flatMap((cell) => cell.hosts);
}

/**
 * Each text that the page shows for some hosts, with those hosts. Hosts share most of it, so a search reads
 * far fewer texts than there are hosts.
 */
function makeIndex() {
    /** @type {Map<string, Host[]>} */
    const index = new Map();
    /** @type {Map<number, string>} */
    const dates = new Map();

    for (const host of hosts) {
        const { cpu, signature, kernel, microcode, parameters } = host.profile;
        const day = Math.floor(host.time / 86400);
        const date = dates.get(day) || formatDate(host.time);
        const texts = [host.state, host.silent ? "silent" : "", cpu, signature, `kernel ${kernel}`,
            `microcode ${microcode}`, parameters, host.nextBoot, host.microcode, host.earlierNames, date];
        dates.set(day, date);
        host.problems.forEach(({ kind, what, action, flaws }) => texts.push(kind, what, action, ...flaws));
        for (const text of texts.filter(Boolean)) {
            const list = index.get(text) || [];
            list.push(host);
            index.set(text, list);
        }
    }
    return Array.from(index, ([text, some]) => ({ text: text.toLowerCase(), some }));
}

/** @type {ReturnType<typeof makeIndex> | undefined} */
let searchIndex;

function prepareSearch() {
    searchIndex = searchIndex || makeIndex();
    return searchIndex;
}

/** @param {string} word @param {boolean} whole */
function hostsWith(word, whole) {
    const found = new Set(whole ? [] : hosts.filter((host) => host.name.toLowerCase().includes(word)));
    for (const { text, some } of prepareSearch()) {
        if (text.includes(word) && (!whole || text === word || wordsOf(text).includes(word))) {
            some.forEach((host) => found.add(host));
        }
    }
    return found;
}

/**
 * Without the punctuation that comes along when text is copied.
 * @param {string} text
 */
function wordsOf(text) {
    return text.toLowerCase().split(/[\s,;]+/).map((word) => word.replace(/^[("']+|[)"':.]+$/g, "")).filter(Boolean);
}

/**
 * Hosts that have every word somewhere. Those that have it exactly come first.
 * @param {string[]} words
 */
function hostsWithAll(words) {
    const sets = words.map((word) => hostsWith(word, false));
    const found = worstFirst(hosts.filter((host) => sets.every((set) => set.has(host))));
    const phrase = words.join(" ");
    const exact = hostsWith(phrase, true);
    /** @param {Host} host */
    const rank = (host) => {
        const name = host.name.toLowerCase();
        return [name === phrase, name.startsWith(`${phrase}.`), exact.has(host), name.startsWith(phrase), true]
            .indexOf(true);
    };
    return found.map((host, place) => ({ host, order: rank(host) * found.length + place }))
        .sort((a, b) => a.order - b.order).map(({ host }) => host);
}

/** @param {(text: string) => boolean} test */
function hostsWhoseLine(test) {
    const matching = new Set(readings.filter((reading) => test(reading.line)));
    const concerned = new Set(profiles.filter((profile) => profile.readings.some((each) => matching.has(each))));
    return hosts.filter((host) => concerned.has(host.profile));
}

/** @param {string} query */
function search(query) {
    const words = wordsOf(query);
    /** @param {string} text */
    const hasAll = (text) => words.length > 0 && words.every((word) => text.toLowerCase().includes(word));
    const parts = sections.map((section) => ({
        section,
        rows: section.rows.filter((row) => hasAll(`${row.severity || ""} ${textOfRow(row)}`)),
    })).filter(({ rows }) => rows.length > 0);
    const wanted = new Set(words);
    const named = hosts.filter((host) => wanted.has(host.name.toLowerCase()));
    const isList = new Set(named.map((host) => host.name)).size > 1;
    const known = new Set(named.map((host) => host.name.toLowerCase()));

    // The first way that finds any host decides.
    const ways = [
        () => (isList || words.length === 0 ? named : hostsWithAll(words)),
        () => named,
        () => worstFirst([...new Set(parts.flatMap(({ rows }) => rows.flatMap(hostsOfRow)))]),
        () => worstFirst(hostsWhoseLine(hasAll)),
        () => [...new Set(happenings.flatMap(({ host, message }) => (host && hasAll(message) ? [host] : [])))],
    ];
    return {
        found: ways.reduce((found, way) => (found.length > 0 ? found : way()), /** @type {Host[]} */ ([])),
        named,
        parts,
        unknownNames: isList ? words.filter((word) => !known.has(word)) : [],
    };
}
