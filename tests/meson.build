cmocka = dependency('cmocka')

without_fixtures = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: [core, cmocka],
  compile_args: '-DSOURCE_DIR="@0@"'.format(meson.current_source_dir() / '..'))
# A library, so that they are compiled and linted once, and not once for each test.
testing = declare_dependency(
  dependencies: without_fixtures,
  link_with: static_library('fixtures', 'unit/fixtures.c', 'unit/fleets.c', 'unit/scratch.c',
    dependencies: without_fixtures))

unit_tests = [
  'alerts',
  'base',
  'baselines',
  'cost',
  'fleet_answers',
  'fleet_hosts',
  'fleet_output',
  'fleet_rollouts',
  'hooks',
  'cost_output',
  'estimate',
  'job',
  'parameters',
  'predict',
  'probes',
  'properties',
  'schedule',
  'status',
  'usage',
]
foreach name : unit_tests
  test(name, executable('test-' + name, 'unit/test_@0@.c'.format(name), dependencies: [testing, probe_core]),
    suite: 'unit', depends: [mitaudit], timeout: 300)
endforeach

# These run the verbs in their own process.
verbs = declare_dependency(
  dependencies: [testing, cli],
  link_args: '-Wl,--wrap=realpath',
  compile_args: '-DBUILT_PROGRAM="@0@"'.format(mitaudit_full.full_path()),
  sources: files('unit/verbs.c'))
verb_tests = [
  'cost_verbs',
  'agreement',
  'derived',
  'flaw_files',
  'kernel_updates',
  'remedies',
  'replay',
  'running_service',
]
foreach name : verb_tests
  test(name, executable('test-' + name, 'unit/test_@0@.c'.format(name), dependencies: verbs),
    suite: 'unit', depends: [mitaudit], timeout: 300)
endforeach

# It sets the clock and fills the disk by standing in for two functions.
test('walk', executable('test-walk', 'unit/test_walk.c', dependencies: verbs,
    link_args: ['-Wl,--wrap=now_read', '-Wl,--wrap=file_replace']),
  suite: 'unit', depends: [mitaudit], timeout: 600, priority: 1)

foreach name : ['grub', 'loader', 'microcode', 'systemd_boot']
  test(name, executable('test-' + name, 'unit/test_@0@.c'.format(name), 'unit/boot_trees.c', dependencies: testing),
    suite: 'unit')
endforeach

open_gate = executable('probe-open-gate', probe_main, 'cli/open_gate.c',
  c_args: probe_args, dependencies: probe_core, link_args: '-Wl,--wrap=gate_read')

calendar = shared_module('bench-calendar', 'bench/calendar.c', override_options: 'b_sanitize=none')

# In parts that run side by side, and first, since they take longest.
foreach part : ['1/3', '2/3', '3/3']
  test('cli ' + part, find_program('cli/run'),
    env: {
      'MITAUDIT_BUILD': meson.current_build_dir() / '..',
      'MITAUDIT_SANITIZE': get_option('b_sanitize'),
      'MITAUDIT_PART': part,
    },
    depends: [mitaudit, mitaudit_probe, open_gate, calendar], timeout: 1200, priority: 1)
endforeach

# Predictions against the kept boots of real kernels. It starts the program thousands of times, which takes
# too long under a sanitizer.
if get_option('b_sanitize') == 'none'
  test('oracle', python, args: ['-B', files('oracle/main.py')],
    env: {'MITAUDIT_BUILD': meson.current_build_dir() / '..', 'PYTHONPATH': meson.current_source_dir() / 'helpers'},
    depends: [mitaudit], timeout: 1200, priority: 1)
endif

foreach name : ['leave_one_out', 'steps']
  executable('bench-' + name, 'bench/@0@.c'.format(name), dependencies: testing)
endforeach
executable('bench-tax', 'bench/tax.c')

subdir('counts')
subdir('fuzz')
