# Installs mitaudit, sets a policy, and gathers each host's status for 'mitaudit fleet':
#   ansible-playbook -e package=mitaudit_1.0.0_amd64.deb mitaudit.yml
#   mitaudit fleet reports/
- name: Audit CPU protection
  hosts: all
  become: true
  tasks:
    - name: Copy the package
      ansible.builtin.copy:
        src: "{{ package }}"
        dest: /var/cache/mitaudit.deb
        mode: "0644"

    - name: Install it
      ansible.builtin.apt:
        deb: /var/cache/mitaudit.deb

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
