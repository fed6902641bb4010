#!/bin/busybox sh
# shellcheck shell=dash
# The initramfs's first process. It holds the root, compressed, and lays a tmpfs over it: no disk is involved.
set -e
/bin/busybox --install -s /bin
mkdir -p /dev /image /changes /system
mount -t devtmpfs devtmpfs /dev
for module in /modules/*.ko; do
    insmod "$module"
done
mount -t squashfs -o loop,ro /root.squashfs /image
mount -t tmpfs -o size=25% tmpfs /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/image,upperdir=/changes/upper,workdir=/changes/work overlay /system
mount -o move /dev /system/dev
exec switch_root /system /sbin/init
