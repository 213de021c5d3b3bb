install_man('mitaudit.8', 'mitaudit.conf.5')
