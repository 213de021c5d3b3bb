#include "assess/settings.h"

/* Whether a later parameter replaces an earlier one for the same protection. */
static bool replaces(const Reading *later, const Reading *earlier) {
    if (later->known->yields != earlier->known->yields)
        return earlier->known->yields;
    /* Of two that say the same, the first is the one that decides. */
    if (later->stance == earlier->stance &&
        (later->stance == STANCE_OFF || streq(later->parameter->value, earlier->parameter->value)))
        return false;
    return !earlier->known->beats_valued_form;
}

const Reading *readings_winner(const Readings *readings, ProtectionId id) {
    const Reading *winner = NULL;

    FOREACH (reading, readings) {
        /* The loader has only an off switch. Its other options leave that alone. */
        const bool counts = id != PROTECTION_MICROCODE || reading->stance == STANCE_OFF;
        if (reading->accepted && reading_is_for(reading, id) && counts &&
            (!winner || replaces(reading, winner)))
            winner = reading;
    }
    return winner;
}

Umbrella readings_umbrella(const Readings *readings, const Cpu *cpu, int version) {
    Umbrella umbrella = {0};

    FOREACH (reading, readings)
        if (reading->is_parsed && reading_is_for(reading, PROTECTION_ALL))
            umbrella_add(&umbrella, reading->parameter, version, cpu_may_be_x86(cpu));
    return umbrella;
}

static void apply_umbrella(const Knowledge *knowledge, Settings *settings, const Umbrella *umbrella,
                           const Cpu *cpu, int version) {
    settings->of[PROTECTION_ALL] = (Setting){umbrella_stance(umbrella), umbrella_decider(umbrella)};
    FOREACH_PROTECTION (id, knowledge) {
        const Parameter *closer = umbrella_closer(umbrella, knowledge_protection(knowledge, id)->vectors);
        const Setting *own = &settings->of[id];
        const bool asks_for_it = own->by && own->stance != STANCE_OFF && !streq(own->by->value, "auto");
        /* Arm's kpti=1 stands too: arch/arm64/kernel/cpufeature.c. */
        const bool own_wins = cpu_may_be_x86(cpu) ? version >= VECTORS_SINCE : id == PROTECTION_PTI;
        if (closer && !(asks_for_it && own_wins))
            settings->of[id] = (Setting){STANCE_OFF, closer};
    }
}

Settings settings_resolve(const Knowledge *knowledge, const Readings *readings, const Cpu *cpu, int version) {
    const Umbrella umbrella = readings_umbrella(readings, cpu, version);
    Settings settings = {0};

    FOREACH_PROTECTION (id, knowledge) {
        const Reading *winner = readings_winner(readings, id);
        if (winner)
            settings.of[id] = (Setting){winner->stance, winner->parameter};
    }
    apply_umbrella(knowledge, &settings, &umbrella, cpu, version);

    /* Arm's kernel decides each protection by itself. */
    FOREACH_PROTECTION (id, knowledge) {
        const Protection *protection = knowledge_protection(knowledge, id);
        const Setting leader = settings.of[protection->follows_id];
        if (protection->follows && leader.stance == STANCE_OFF && cpu->architecture != ARCHITECTURE_ARM)
            settings.of[id] = leader;
    }
    FOREACH (reading, readings)
        if (reading->stops_smt && !settings.of[PROTECTION_SMT].by &&
            settings.of[reading->known->protection_id].by == reading->parameter)
            settings.of[PROTECTION_SMT] = (Setting){STANCE_ON, reading->parameter};
    return settings;
}
