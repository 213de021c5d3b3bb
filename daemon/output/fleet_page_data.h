/* The answers as the page's script reads them; page/data.d.ts describes the form. */
#pragma once

#include "output/fleet_sections.h"

/* JSON that is safe inside a script element. */
void page_data_add(Text *page, const Answers *answers, const Sections *sections);
