install_man('mitaudit.8', 'mitaudit.conf.5')
meson.add_install_script('install.py', doc_dir, data_dir)
