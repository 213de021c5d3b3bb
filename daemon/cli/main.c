#include "cli/program.h"

int main(int argc, char **argv) {
    return cli_run(argc, argv);
}
