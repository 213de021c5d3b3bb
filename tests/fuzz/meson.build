# Without libFuzzer it is only compiled, so that it cannot rot and the linters see it.
if get_option('fuzzers')
  executable('fuzz', 'fuzz.c', dependencies: testing, link_args: '-fsanitize=fuzzer')
else
  static_library('fuzz', 'fuzz.c', dependencies: testing)
endif
