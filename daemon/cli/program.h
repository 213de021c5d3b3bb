/* The whole program. It stands apart from main() so that tests can call it. */
#pragma once

int cli_run(int argc, char **argv);
