foreach cpu : ['i3-8100', 'i5-6500', 'i5-8400', 'i5-9400F', 'i7-7700K', 'i9-7980XE', 'i9-9900K', 'i9-9900KS']
  # The copy in the build folder serves the uninstalled program.
  configure_file(input: cpu + '.conf', output: cpu + '.conf', copy: true, install_dir: data_dir / 'baselines')
endforeach
