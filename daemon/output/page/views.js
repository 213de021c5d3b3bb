// One function for each kind of address.
"use strict";

const ROWS_IN_OVERVIEW = 6;

/** @param {Topic} topic */
function hostsByExposure(topic) {
    const place = data.topics.indexOf(topic);
    return data.exposures.map((exposure) => ({
        exposure,
        some: hosts.filter((host) => host.profile.readings[place].exposure === exposure),
    }));
}

/** @returns {View} */
function overview() {
    const shown = sections.filter((section) => section === sections[0] || (section.leads && section.rows.length > 0));
    const others = sections.filter(({ leads, digest, rows }) => !leads && digest && rows.length > 0);
    return {
        title: "Overview",
        content: [
            shown.map((section) => card(
                heading(section.title, section.rows.length > ROWS_IN_OVERVIEW &&
                    link({ view: section.name }, `All ${counted(section.rows.length, "row")}`)),
                section.rows.length > 0 ? sectionTable(section, section.rows, ROWS_IN_OVERVIEW) : quiet(section.ifEmpty))),
            others.length > 0 && card(heading("Also"), element("dl", { class: "digests" }, others.map((section) =>
                element("div", {}, element("dt", {}, link({ view: section.name }, section.title)),
                    element("dd", {}, section.digest))))),
        ],
    };
}

/** @param {Section} section @returns {View} */
function sectionView(section) {
    const names = section.name === "missing" ? section.rows.map((row) => row.cells[0].text)
        : [...new Set(section.rows.flatMap(hostsOfRow))].map((host) => host.name);
    return {
        title: section.title,
        content: card(heading(section.title, names.length > 0 && copyButton(names)), quiet(section.explanation),
            section.rows.length > 0 ? sectionTable(section, section.rows) : notice(section.ifEmpty)),
    };
}

/** @param {Section} section @param {Row} row @param {number} place of the column @returns {View} */
function rowView(section, row, place) {
    const some = row.cells[place].hosts;
    const what = `${section.title}: ${row.cells[0].text}`;
    const title = section.columns[place].title;
    return {
        title: what,
        filter: `${counted(some.length, "host")} of one row. ${what}`,
        content: [card(heading(link({ view: section.name }, section.title)), sectionTable(section, [row])),
            hostCard(title === "Hosts" ? counted(some.length, "host") : `${title}: ${counted(some.length, "host")}`,
                worstFirst(some))],
    };
}

/** @param {string} title @param {Host[]} some @returns {View} */
function listView(title, some) {
    return {
        title,
        filter: some.length < hosts.length ? title : undefined,
        content: hostCard(`${title}: ${formatNumber(some.length)}`, worstFirst(some)),
    };
}

/** @param {Host} host */
function hostFacts(host) {
    const { cpu, signature, kernel, microcode, parameters } = host.profile;
    /** @type {[string, Content][]} */
    const facts = [
        ["CPU", [link({ q: cpu }, cpu), quiet(signature)]],
        ["Kernel", kernel && link({ q: kernel }, kernel)],
        ["Microcode", microcode && [microcode, quiet(host.microcode)]],
        ["Mitigation parameters", parameters || "none"],
        ["Next boot", host.nextBoot],
        ["Cost for desktop work", [host.cost, quiet(host.lost && `${host.lost} of CPU time a day`)]],
        ["Last report", `${formatTime(host.time)} UTC`],
        ["Earlier names", host.earlierNames],
    ];
    return element("dl", {}, facts.map(([title, value]) =>
        value && element("div", {}, element("dt", {}, title), element("dd", {}, value))));
}

/** @param {Host} host */
function hostProblems(host) {
    const columns = [{ title: "Kind", kind: "state" }, { title: "Problem", kind: "lead wide" }, { title: "Fix" },
        { title: "Flaws", kind: "flaws" }];
    return card(heading("Problems and fixes", undefined, "h3"), host.problems.length === 0
        ? quiet(host.silent ? "None at its last report." : "None: it meets its policy.")
        : table(columns, host.problems, ({ kind, severity, what, action, since, flaws }) => [
            badge(kind, kind === "waived" ? "" : severity),
            [what, quiet(since && `open since ${since}`)],
            action,
            flawLinks(flaws),
        ]));
}

/** @param {Host} host */
function hostFlaws(host) {
    const all = data.topics.map((topic, place) => ({ topic, place, ...host.profile.readings[place] }))
        .filter(({ topic, line }) => topic.name === topic.flaw && (line || topic.column));
    const columns = [{ title: "Flaw", kind: "lead" }, { title: "Verdict" }, { title: "What the host reports" }];
    const ordered = data.exposures.flatMap((exposure) => all.filter((each) => each.exposure === exposure));
    return card(heading("Flaws", undefined, "h3"), table(columns, ordered, ({ topic, place, exposure, line }) => [
        flawLinks([topic.name]),
        [mark(exposure), " ", exposure.title, host.waivedTopics.includes(place) && [" ", badge("waived")]],
        line,
    ]));
}

/** @param {Host} host */
function hostCards(host) {
    const own = happenings.filter((happening) => happening.host === host);
    const appearances = ["waivers", "weaker", "microcode"].flatMap((name) => sectionNamed(name) || [])
        .map((section) => ({ section, rows: section.rows.filter((row) => hostsOfRow(row).includes(host)) }));
    return [
        card(heading([host.name, " ", badge(host.state)]),
            host.silent && notice(`Silent: all of this is as of ${formatDate(host.time)}.`, "warning"), hostFacts(host)),
        hostProblems(host),
        appearances.map(({ section, rows }) =>
            rows.length > 0 && card(heading(section.title, undefined, "h3"), sectionTable(section, rows))),
        own.length > 0 && card(heading("What happened", undefined, "h3"), happeningTable(own)),
        hostFlaws(host),
    ];
}

/** @param {Host[]} namesakes @returns {View} */
function hostView(namesakes) {
    const { name } = namesakes[0];
    return {
        title: name,
        filter: `the host ${name}`,
        content: [namesakes.length > 1 && notice(`${namesakes.length} machines have this name.`, "warning"),
            namesakes.slice(0, 20).map(hostCards)],
    };
}

/** @param {Topic} topic @returns {View} */
function flawView(topic) {
    const place = data.topics.indexOf(topic);
    const lists = hostsByExposure(topic).filter(({ some }) => some.length > 0);
    const title = topic.title || topic.name;
    const detail = {
        title: "Status and fix",
        /** @param {Host} host */
        of: (host) => [
            host.waivedTopics.includes(place) && [badge("waived"), " "],
            host.profile.readings[place].line,
            host.problems.map(({ kind, flaws, action }) =>
                kind === "finding" && flaws.includes(topic.flaw) && quiet(action)),
        ],
    };
    return {
        title,
        filter: `the flaw ${title}`,
        content: [
            card(heading(title), quiet([topic.flaw, ...topic.cves].join(", ")),
                topic.effect && element("p", {}, `It lets someone ${topic.effect}.`),
                element("div", { class: "tiles" }, lists.map(({ exposure, some }) =>
                    link({ flaw: topic.name, exposure: exposure.name },
                        [element("b", {}, formatNumber(some.length)), " ", exposure.title], `tile ${exposure.name}`)))),
            lists.map(({ exposure, some }) =>
                !exposure.safe && hostCard(`${exposure.title}: ${formatNumber(some.length)}`, worstFirst(some), detail)),
        ],
    };
}

/** @param {Topic} topic @param {string} name of an exposure */
function exposureView(topic, name) {
    const list = hostsByExposure(topic).find(({ exposure }) => exposure.name === name);
    return list && listView(`${topic.name}, ${list.exposure.title.toLowerCase()}`, list.some);
}

/** @returns {View} */
function flawsView() {
    const all = data.topics.map((topic) => ({ topic, lists: hostsByExposure(topic) }));
    all.sort((a, b) => a.lists.map(({ some }, place) => b.lists[place].some.length - some.length).find(Boolean) || 0);
    const columns = [{ title: "Flaw", kind: "lead stretch" }, ...data.exposures.map((exposure) =>
        ({ title: exposure.name === "likely_unreported" ? "Likely affected" : exposure.title, kind: "count tally" }))];
    return {
        title: "Flaws",
        content: card(heading("Flaws"), quiet("How many hosts stand how towards each flaw, the most open first."),
            table(columns, all, ({ topic, lists }) => [
                [link({ flaw: topic.name }, topic.title || topic.name), quiet([topic.name, ...topic.cves].join(", "))],
                ...lists.map(({ exposure, some }) => some.length > 0 && link({ flaw: topic.name, exposure: exposure.name },
                    formatNumber(some.length), exposure.safe ? "" : `badge ${exposure.name}`)),
            ])),
    };
}

/** @returns {View} */
function groupsView() {
    return {
        title: "Protection by group",
        content: card(heading("Protection by group"),
            quiet("Hosts with the same CPU, kernel, microcode and protection, the worst first."),
            element("p", {}, data.exposures.map((exposure) =>
                element("span", { class: "pair" }, mark(exposure), ` ${exposure.title}`))),
            groupTable()),
    };
}

/** @returns {View} */
function happeningsView() {
    const nothing = data.hasJournals ? "The journals have nothing since then."
        : "Only journals can tell, and none was read.";
    const names = [...new Set(happenings.map(({ name }) => name))];
    return {
        title: "What happened",
        content: card(heading("What happened", names.length > 0 && copyButton(names)),
            quiet(`Updates, alerts and acknowledgements since ${data.since.slice(0, 10)}, the latest first.`),
            data.eventsLeftOut > 0 &&
                notice(`${counted(data.eventsLeftOut, "earlier event")} did not fit; see --since with --csv.`, "warning"),
            happenings.length > 0 ? happeningTable(happenings) : notice(nothing)),
    };
}

/** @param {string} query @returns {View} */
function searchView(query) {
    const { found, named, parts, unknownNames } = search(query);
    const topic = findTopic(query);
    const filter = `a search for "${query}"`;
    if (topic) {
        const namesakes = named.length > 0 && hostCard("Hosts of that name", named);
        return { title: query, filter, content: [namesakes, flawView(topic).content] };
    }

    const topics = suggestTopics(query);
    const isCve = /^cve\d/.test(squeeze(query));
    const rowCards = parts.map(({ section, rows }) =>
        card(heading(section.title, undefined, "h3"), sectionTable(section, rows, ROWS_IN_OVERVIEW)));
    const isNothing = found.length + parts.length + topics.length === 0;
    return {
        title: query,
        filter,
        content: [
            isNothing && notice(isCve ? `mitaudit does not know ${query}, so it cannot tell whether any host is affected.`
                : `No host, flaw, kernel or parameter matches "${query}". That says nothing of how safe the fleet is.`,
            "warning"),
            topics.length > 0 && notice(["Flaws: ",
                joined(topics.map((each) => link({ flaw: each.name }, each.title || each.name)), ", ")]),
            unknownNames.length > 0 && notice(`No host is called ${unknownNames.join(", ")}.`, "warning"),
            named.length === 0 && rowCards,
            found.length > 0 && hostCard(`${formatNumber(found.length)} of ${counted(hosts.length, "host")}`, found),
            named.length > 0 && rowCards,
        ],
    };
}
