flaws = [
  'arm_tlbi',
  'branch_privilege_injection',
  'common',
  'div0',
  'entrysign',
  'fpdss',
  'gather_data_sampling',
  'ghostwrite',
  'ibpb_bypass',
  'indirect_target_selection',
  'intel_2026',
  'itlb_multihit',
  'l1tf',
  'mds',
  'meltdown',
  'mmio_stale_data',
  'old_microcode',
  'op_cache',
  'rdseed',
  'rdseed_cyan_skillfish',
  'reg_file_data_sampling',
  'reptar',
  'retbleed',
  'sinkclose',
  'smt_rsb',
  'spec_rstack_overflow',
  'spec_store_bypass',
  'spectre_v1',
  'spectre_v2',
  'spectre_v3a',
  'srbds',
  'tlbi_1718',
  'tsa',
  'tsx_async_abort',
  'vmscape',
  'zenbleed',
]
flaw_files = []
foreach flaw : flaws
  flaw_files += files(flaw + '.conf')
  # The copy in the build folder serves the uninstalled program.
  configure_file(input: flaw + '.conf', output: flaw + '.conf', copy: true, install_dir: data_dir / 'flaws')
endforeach
