flaws = [
  'common',
  'div0',
  'gather_data_sampling',
  'ghostwrite',
  'indirect_target_selection',
  'itlb_multihit',
  'l1tf',
  'mds',
  'meltdown',
  'mmio_stale_data',
  'old_microcode',
  'reg_file_data_sampling',
  'retbleed',
  'smt_rsb',
  'spec_rstack_overflow',
  'spec_store_bypass',
  'spectre_v1',
  'spectre_v2',
  'srbds',
  'tsa',
  'tsx_async_abort',
  'vmscape',
  'zenbleed',
]
foreach flaw : flaws
  # The copy in the build folder serves the uninstalled program.
  configure_file(input: flaw + '.conf', output: flaw + '.conf', copy: true, install_dir: data_dir / 'flaws')
endforeach
