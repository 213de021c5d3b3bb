libraries = [
  dependency('libsystemd', version: '>= 245'),
  dependency('libudev'),
  dependency('json-c', version: '>= 0.13'),
  cc.find_library('inih', has_headers: 'ini.h'),
  cc.find_library('m'),
]

configure_file(output: 'build_config.h', configuration: build_config)
fleet_page = custom_target('fleet_page.h',
  input: ['output/embed.py', 'output/fleet_page.html'],
  output: 'fleet_page.h',
  command: [python, '@INPUT0@', 'fleet_page', '@INPUT1@', '@OUTPUT@'])

core_sources = files(
  'base/clock.c', 'base/error.c', 'base/events.c', 'base/file.c', 'base/ini.c', 'base/json.c',
  'base/memory.c', 'base/process.c', 'base/socket.c', 'base/text.c',
  'audit/alert.c', 'audit/causes.c', 'audit/cmdline.c', 'audit/controls.c', 'audit/cpu.c', 'audit/diff.c',
  'audit/effects.c', 'audit/flaws.c', 'audit/phrases.c', 'audit/policy.c', 'audit/settings.c',
  'audit/snapshot.c', 'audit/snapshot_json.c', 'audit/snapshot_read.c', 'audit/status.c',
  'audit/transition.c',
  'cost/baseline.c', 'cost/estimate.c', 'cost/mechanisms.c', 'cost/model.c', 'cost/prices.c', 'cost/probes.c',
  'cost/rounds.c', 'cost/step.c', 'cost/usage.c',
  'boot/bls.c', 'boot/entry.c', 'boot/grub.c', 'boot/grub_run.c', 'boot/grub_script.c', 'boot/grub_words.c',
  'boot/image.c', 'boot/predict.c', 'boot/systemd_boot.c',
  'fleet/answers.c', 'fleet/fleet.c', 'fleet/sources.c',
  'output/baseline.c', 'output/command_cost.c', 'output/cost.c', 'output/entry.c', 'output/explanation.c',
  'output/fleet_data.c', 'output/fleet_html.c', 'output/fleet_text.c', 'output/metrics.c', 'output/report.c',
  'output/sentences.c', 'output/status_text.c', 'output/terminal.c',
  'service/announce.c', 'service/auditor.c', 'service/config.c', 'service/control.c', 'service/errands.c',
  'service/hooks.c', 'service/job.c', 'service/ledger.c', 'service/machine.c', 'service/metrics_file.c',
  'service/schedule.c', 'service/service.c', 'service/state.c', 'service/store.c',
)

cli_sources = files(
  'cli/ack.c', 'cli/baseline.c', 'cli/check.c', 'cli/cli.c', 'cli/config.c', 'cli/cost.c', 'cli/daemon.c',
  'cli/diff.c', 'cli/fleet.c', 'cli/helper.c', 'cli/history.c', 'cli/main.c', 'cli/next_boot.c',
  'cli/probe.c', 'cli/status.c',
)

core = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: libraries,
  link_with: static_library('core', core_sources, fleet_page, c_args: strict_args, dependencies: libraries))
