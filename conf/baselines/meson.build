model_baselines = files(
  'i3-8100.conf',
  'i5-6500.conf',
  'i5-8400.conf',
  'i5-9400F.conf',
  'i7-7700K.conf',
  'i9-7980XE.conf',
  'i9-9900K.conf',
  'i9-9900KS.conf',
)
family_baselines = files(
  'families/alder-lake.conf',
  'families/arrow-lake.conf',
  'families/atom.conf',
  'families/broadwell.conf',
  'families/bulldozer.conf',
  'families/cascade-lake.conf',
  'families/comet-lake.conf',
  'families/gracemont.conf',
  'families/haswell.conf',
  'families/ice-lake.conf',
  'families/meteor-lake.conf',
  'families/panther-lake.conf',
  'families/raptor-lake.conf',
  'families/rocket-lake.conf',
  'families/sapphire-rapids.conf',
  'families/skylake.conf',
  'families/tiger-lake.conf',
  'families/x86.conf',
  'families/zen-1.conf',
  'families/zen-2.conf',
  'families/zen-3.conf',
  'families/zen-4.conf',
  'families/zen-5.conf',
)

# The program has them built in. The copies are to start from, for a folder that [cost] baselines names.
install_data(model_baselines, install_dir: data_dir / 'baselines')
install_data(family_baselines, install_dir: data_dir / 'baselines/families')
