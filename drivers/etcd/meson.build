etcd_messages = custom_target(
    input: 'rpc.proto',
    output: ['rpc.pb-c.c', 'rpc.pb-c.h'],
    command: [find_program('protoc-c'), '--proto_path=@SOURCE_ROOT@', '--c_out=@BUILD_ROOT@', 'drivers/etcd/rpc.proto'],
)
etcd_libraries = declare_dependency(
    sources: etcd_messages[1],
    dependencies: [dependency('libnghttp2'), dependency('libprotobuf-c')],
)
drivers_sources += files('address.c', 'connection.c', 'grpc.c', 'keys.c', 'pairs.c', 'socket.c')
