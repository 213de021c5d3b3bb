# A shadow stack would end the sequences that overwrite their return address.
probe_args = strict_args + cc.get_supported_arguments('-fcf-protection=none')

probe_main = files('main.c')
probe_core = declare_dependency(
  include_directories: include_directories('..'),
  dependencies: dependency('threads'),
  link_with: static_library('probes',
    'catalog.c', 'compute.c', 'cores.c', 'fault.c', 'file.c', 'gate.c', 'harness.c', 'instructions.c', 'replay.c',
    'returns.c', 'round_trip.c', 'spawn.c', 'syscall.c', 'tcp.c',
    c_args: probe_args,
    # The timings must not depend on how the rest was built.
    override_options: ['optimization=2', 'b_sanitize=none']))
