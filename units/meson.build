unit_dir = prefix / get_option('unit_dir')

foreach unit : ['mitaudit.service', 'mitaudit-probe@.service', 'mitaudit-hook@.service', 'mitaudit-boot@.service',
                'mitaudit-boot-changed.service', 'mitaudit-metrics.service']
  configure_file(input: unit + '.in', output: unit, configuration: paths, install_dir: unit_dir)
endforeach
install_data('mitaudit-probe.socket', 'mitaudit-hook.socket', 'mitaudit-boot.socket', 'mitaudit-boot-changed.path',
  install_dir: unit_dir)
install_data('mitaudit.sysusers', rename: 'mitaudit.conf', install_dir: prefix / 'lib/sysusers.d')
configure_file(input: '99-mitaudit.install.in', output: '99-mitaudit.install', configuration: paths,
  install_dir: prefix / 'lib/kernel/install.d', install_mode: 'rwxr-xr-x')
