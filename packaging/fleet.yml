# Runs cryptmark on every host, collects the results, and summarises them.
#
#   ansible-playbook -i INVENTORY packaging/fleet.yml -e cryptmark=target/cryptmark-static
#
# Add --become to measure real dm-crypt. `options` and `results` can be set with -e too.
- name: Measure each host
  hosts: all
  gather_facts: false
  vars:
    options: --memory
    results: cryptmark-results
    folder: "{{ [lookup('env', 'PWD'), results] | path_join }}"
    program: "{{ [lookup('env', 'PWD'), cryptmark] | path_join }}"
  tasks:
    - name: Make a folder to work in
      ansible.builtin.tempfile: { state: directory, path: /var/tmp }
      register: work

    - name: Measure and collect
      block:
        - name: Copy the program
          ansible.builtin.copy: { src: "{{ program }}", dest: "{{ work.path }}/cryptmark", mode: "0700" }

        - name: Run it
          ansible.builtin.command:
            argv: "{{ ['./cryptmark', 'run', '-o', 'result.jsonl'] + options.split() }}"
            chdir: "{{ work.path }}"

        - name: Fetch the result
          ansible.builtin.fetch:
            src: "{{ work.path }}/result.jsonl"
            dest: "{{ folder }}/{{ inventory_hostname }}.jsonl"
            flat: true
          register: fetched
      always:
        - name: Leave nothing behind
          ansible.builtin.file: { path: "{{ work.path }}", state: absent }

    - name: Compare the hosts
      ansible.builtin.command:
        argv: "{{ [program, 'compare' if files | length > 1 else 'report'] + files }}"
      vars:
        files: "{{ ansible_play_hosts | map('extract', hostvars, ['fetched', 'dest']) | list }}"
        ansible_become: false
      delegate_to: localhost
      run_once: true
      changed_when: false
      register: summary

    - name: Show the summary
      ansible.builtin.debug: { var: summary.stdout_lines }
      run_once: true
