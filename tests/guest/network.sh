# shellcheck shell=bash
# The guest's NICs: rxe0 and rxe1, joined by a virtual cable.
export PATH=/usr/sbin:/usr/bin TMPDIR=/dev/shm HOME=/dev/shm
ulimit -l unlimited
ip link set lo up
ip link add v0 type veth peer name v1
for end in 0 1; do
  # Both ends are this machine's own addresses, which it would otherwise refuse to hear from.
  echo 1 >/proc/sys/net/ipv4/conf/v$end/accept_local
  ip addr add 192.0.2.$((end + 1))/24 dev v$end
  ip link set v$end mtu 9000 up
  rdma link add rxe$end type rxe netdev v$end
done
