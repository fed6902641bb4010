# What `meson install` adds to the programs. It writes nothing in /etc, so it never replaces a configuration.
datadir = get_option('datadir')
paths = {'bindir': get_option('prefix') / get_option('bindir')}

foreach name, program : {'tidemark': tidemark, 'tidemark-relay': tidemark_relay}
    custom_target(
        name + '-page',
        command: [program, '--help=man'],
        capture: true,
        output: name + '.1',
        install: true,
        install_dir: get_option('mandir') / 'man1',
    )
    custom_target(
        name + '-completion',
        command: [program, '--help=bash'],
        capture: true,
        output: name,
        install: true,
        install_dir: datadir / 'bash-completion/completions',
    )
    install_data(name + '.sysusers', rename: name + '.conf', install_dir: 'lib/sysusers.d')
endforeach

foreach unit : ['tidemark.service', 'tidemark-relay@.service']
    configure_file(input: unit + '.in', output: unit, configuration: paths, install_dir: 'lib/systemd/system')
endforeach

install_data('../../README.md', install_dir: datadir / 'doc/tidemark')
install_subdir('../../docs', install_dir: datadir / 'doc/tidemark')
install_subdir('../../perf/dashboards', install_dir: datadir / 'doc/tidemark/perf')
install_data('relay.conf', install_dir: datadir / 'doc/tidemark-relay/examples')
