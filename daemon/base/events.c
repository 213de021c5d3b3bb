#include "base/events.h"

const EventInfo events[EVENT_COUNT] = {
    [EVENT_STATUS] = {"status", "08b67f47cc9147b59580fe8fadb522ee"},
    [EVENT_CHANGE] = {"change", "cdeafb4ab138491fa3efdff1b6df7c74"},
    [EVENT_RESOLVED] = {"resolved", "96de88dff80e4053b01f7d47ec39f1f5"},
    [EVENT_POLICY] = {"policy", "4f8f4798bd1e4d6298cdeeda8eef4b28"},
    [EVENT_COST] = {"cost", "fc9955273e9a4fbcbf3b470e05df28b4"},
    [EVENT_COST_CHANGE] = {"cost-change", "302cee70f1374b8db7ea4ebb1b632d5c"},
    [EVENT_NEXT_BOOT] = {"next-boot", "82734ca853ae44a694cea90336111638"},
    [EVENT_ACK] = {"ack", "05904bac2ce34d69aadadb41f09ac921"},
    [EVENT_RESET] = {"reset", "63b7e93746ab4026ac9a8671b51ef413"},
    [EVENT_TROUBLE] = {"trouble", "ee728a2bf1c24df99857a31f1802e800"},
    [EVENT_UPDATE] = {"update", "6f1d0c52a7b34e0f9c58d2e1b4a7c390"},
    [EVENT_WITHDRAWN] = {"withdrawn", "3d9b7e41c6a24f58b0e2a7c95d184f63"},
};
