#include "assess/assessment_json.h"

void flaw_cves_to_json(const Flaw *flaw, Json *object) {
    AUTO_STRINGS Strings cves = {0};

    flaw_cves(flaw, &cves);
    json_put_strings(object, "cves", &cves);
}

static void flaw_to_json(const AssessedFlaw *flaw, Json *json) {
    json_put_string(json, "verdict", verdict_names[flaw->verdict]);
    json_put_string(json, "raw", flaw->line);
    json_put_string(json, "technique", flaw_technique(flaw));
    flaw_cves_to_json(flaw->info, json);
    if (flaw->problem)
        json_put_string(json, "problem", flaw->problem);
    if (flaw->last_known)
        json_put_string(json, "last_known", flaw->last_known);
}

void effects_to_json(const Assessment *assessment, Json *array) {
    FOREACH (each, &assessment->effects) {
        Json *json = json_append_object(array);
        parameter_to_json(each->parameter, json);
        json_put_string(json, "effect", effect_names[each->effect]);
        json_put_string(json, "reason", each->reason);
    }
}

void assessment_to_json(const Assessment *assessment, Json *object) {
    const Snapshot *snapshot = &assessment->snapshot;

    json_put_time(object, "time", snapshot->time_s);
    host_to_json(&snapshot->host, json_put_object(object, "host"));
    cpu_to_json(&snapshot->cpu, json_put_object(object, "cpu"));
    Json *vulnerabilities = json_put_object(object, "vulnerabilities");
    FOREACH_REPORTED (flaw, assessment)
        flaw_to_json(flaw, json_put_object(vulnerabilities, flaw->name));
    effects_to_json(assessment, json_put_array(object, "parameters"));
    build_options_to_json(&snapshot->build, object, "build_options");
}

void derived_to_json(const Assessment *assessment, Json *object) {
    FOREACH (flaw, &assessment->flaws) {
        if (flaw->origin != FLAW_DERIVED)
            continue;
        Json *json = json_put_object(object, flaw->name);
        json_put_string(json, "verdict", verdict_names[flaw->verdict]);
        flaw_cves_to_json(flaw->info, json);
        json_put_string(json, "basis", flaw->basis);
    }
}
