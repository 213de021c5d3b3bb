# Installs mitaudit, sets a policy, and gathers each host's status for 'mitaudit fleet':
#   ansible-playbook -e deb=mitaudit_amd64.deb -e rpm=mitaudit.x86_64.rpm mitaudit.yml
#   mitaudit fleet reports/
# Where all hosts are of one family, -e package=FILE does too.
- name: Audit CPU protection
  hosts: all
  become: true
  vars:
    format: "{{ 'deb' if ansible_facts.os_family == 'Debian' else 'rpm' }}"
  tasks:
    - name: Copy the package
      ansible.builtin.copy:
        src: "{{ lookup('vars', format, default=package | default(omit)) }}"
        dest: "/var/cache/mitaudit.{{ format }}"
        mode: "0644"

    - name: Install it with apt
      ansible.builtin.apt:
        deb: /var/cache/mitaudit.deb
      when: format == 'deb'

    # The file has come over Ansible's own connection. If you sign it, take the last option away.
    - name: Install it with dnf
      ansible.builtin.dnf:
        name: /var/cache/mitaudit.rpm
        disable_gpg_check: true
      when: format == 'rpm'

    # An RPM enables no service by itself.
    - name: Start the service
      ansible.builtin.systemd:
        name: mitaudit
        enabled: true
        state: started

    - name: Set the policy
      ansible.builtin.copy:
        content: |
          [policy]
          accept_unfixable = yes
        dest: /etc/mitaudit/mitaudit.conf.d/site.conf
        mode: "0644"
        validate: mitaudit config %s
      notify: Reload mitaudit

    - name: Add the local fact
      ansible.builtin.copy:
        src: mitaudit.fact
        dest: /etc/ansible/facts.d/
        mode: "0755"

    - name: Read it
      ansible.builtin.setup:
        filter: ansible_local

    - name: Keep the status
      ansible.builtin.copy:
        content: "{{ ansible_local.mitaudit | to_json }}"
        dest: "reports/{{ inventory_hostname }}.json"
        mode: "0644"
      delegate_to: localhost
      become: false

  pre_tasks:
    - name: Make the folder for reports
      ansible.builtin.file:
        path: reports
        state: directory
        mode: "0755"
      delegate_to: localhost
      become: false
      run_once: true

  handlers:
    - name: Reload mitaudit
      ansible.builtin.systemd:
        name: mitaudit
        state: reloaded
