if host_machine.cpu_family() == 'x86_64'
  shared_module('counts-plugin', 'plugin.c', build_by_default: false, override_options: ['b_lundef=false'])
  executable('counts-init', 'init.c', dependencies: probe_core, link_args: '-static', build_by_default: false)
endif
