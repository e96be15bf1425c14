# Restarts the play's hosts with relight, in place of `serial` and a restart task.
# The plan must know the hosts by their inventory names. --check makes it a dry run, and
# shows a digest: given as -e expect_run=DIGEST, it binds the real run to what was checked.
#
#   ansible-playbook -i hosts.ini restart.playbook.yml -e plan=/etc/relight/edge.yaml --limit edge
- name: Restart the fleet while it serves
  hosts: all
  gather_facts: false
  run_once: true
  vars:
    restart:
      - relight
      - restart
      - "{{ plan }}"
      - --hosts={{ ansible_play_hosts | join(',') }}
      - --reason={{ reason | default('Ansible') }}
      - "{{ '--dry-run' if ansible_check_mode else '--yes' }}"
      - --json
    ending: "{{ relight.stdout_lines | last | default('{}') | from_json }}"
  tasks:
    - name: Run relight, and wait while someone else holds the lock
      delegate_to: localhost
      check_mode: false
      ansible.builtin.command:
        argv: "{{ restart + (['--expect-run=' ~ expect_run] if expect_run is defined else []) }}"
      register: relight
      until: relight.rc != 4
      retries: 30
      delay: 10
      changed_when: not ansible_check_mode and relight.rc in [0, 1, 3, 6, 130]
      failed_when: false

    - name: Stop the play unless every host serves
      ansible.builtin.assert:
        that: relight.rc == 0
        success_msg: >-
          {{ ending.outcome | default('') }}{{
          ': run it with -e expect_run=' ~ ending.run_digest if 'run_digest' in ending else '' }}
        fail_msg: >-
          relight exited with {{ relight.rc }}: {{ ending.reason | default(relight.msg) }}.
          Out of service: {{ ending.out_of_service | default([]) | join(' ') or 'none' }}
