#include "tests/rig/mysql_cluster.h"

#include <stdlib.h>
#include <string.h>

static const char *peers_list(const int ports[MEMBERS])
{
    return text("127.0.0.1:%d,127.0.0.1:%d,127.0.0.1:%d", ports[0], ports[1], ports[2]);
}

static void hosts_list(struct stack *s, const struct mysql_cluster *cluster)
{
    s->mysql = cluster->members[0];
    s->mysql_settings = text("hosts: ['%s', '%s', '%s'], " MYSQL_LOGIN, cluster->members[0]->address,
                             cluster->members[1]->address, cluster->members[2]->address);
}

void galera_await_synced(struct server *node)
{
    eventually(!strcmp(database_field(node, "SHOW STATUS LIKE 'wsrep_local_state_comment'", "Value"), "Synced"),
               "%s has not joined", node->address);
}

void galera_isolate(struct server *node, bool isolated)
{
    database_sql(node, "SET GLOBAL wsrep_provider_options = 'gmcast.isolate=%d'", isolated);
}

/* As MariaDB advises: one server_id and one domain for the cluster, and a domain of its own for each node. */
struct mysql_cluster galera_start(struct stack *s, const char *options)
{
    struct mysql_cluster cluster = {0};
    const int ports[MEMBERS] = {port_reserve(), port_reserve(), port_reserve()};
    for (int i = 0; i < MEMBERS; i++) {
        const char *own =
            text("--wsrep-on --server-id=7 --log-slave-updates --wsrep-gtid-mode=ON --wsrep-gtid-domain-id=9 "
                 "--gtid-domain-id=%d --innodb-log-file-size=8M --wsrep-node-address=127.0.0.1:%d "
                 "--wsrep-cluster-address=gcomm://%s --wsrep-sst-receive-address=127.0.0.1:%d "
                 "'--wsrep-provider-options=gmcast.listen_addr=tcp://"
                 "127.0.0.1:%d;ist.recv_addr=127.0.0.1:%d;gcache.size=8M' %s",
                 i + 1, ports[i], peers_list(ports), port_reserve(), ports[i], port_reserve(), options);
        cluster.members[i] = server_launch("mariadb-extras", text("%s %s", own, i ? "" : "--wsrep-new-cluster"));
        cluster.members[i]->options = own;
        if (i == 0) {
            server_await(cluster.members[0]);
            galera_await_synced(cluster.members[0]);
            database_create_shop(cluster.members[0]);
        }
    }
    for (int i = MEMBERS; i-- > 0;) {
        server_await(cluster.members[i]);
        galera_await_synced(cluster.members[i]);
    }
    hosts_list(s, &cluster);
    return cluster;
}

struct mysql_cluster group_start(struct stack *s)
{
    struct mysql_cluster cluster = {0};
    const int ports[MEMBERS] = {port_reserve(), port_reserve(), port_reserve()};
    g_autofree char *name = g_uuid_string_random();
    for (int i = 0; i < MEMBERS; i++)
        cluster.members[i] = server_launch(
            "mysql-8.4",
            text(GTID_OPTIONS " --report-host=127.0.0.1 --plugin-load-add=group_replication.so "
                              "--group-replication-group-name=%s --group-replication-start-on-boot=OFF "
                              "--group-replication-local-address=127.0.0.1:%d --group-replication-group-seeds=%s "
                              "--group-replication-ip-allowlist=127.0.0.1 --group-replication-member-expel-timeout=0",
                 name, ports[i], peers_list(ports)));
    for (int i = 0; i < MEMBERS; i++) {
        struct server *member = cluster.members[i];
        server_await(member);
        database_sql(member,
                     "SET GLOBAL group_replication_bootstrap_group = %d; START GROUP_REPLICATION USER = 'root';"
                     "SET GLOBAL group_replication_bootstrap_group = 0",
                     i == 0);
        eventually(!strcmp(database_sql(member, "SELECT MEMBER_STATE FROM performance_schema.replication_group_members "
                                                "WHERE MEMBER_ID = @@server_uuid"),
                           "ONLINE"),
                   "%s has not joined", member->address);
    }
    database_create_shop(cluster.members[0]);
    hosts_list(s, &cluster);
    return cluster;
}

struct server *member_being_read(const struct stack *s)
{
    const char *words = "streaming from MySQL at 127.0.0.1:", *last = g_strrstr(process_log(s->sidecar), words);
    assert_non_null(last);
    return server_on_port((int)strtol(last + strlen(words), NULL, 10));
}

void member_use(struct stack *s, struct server *member)
{
    s->mysql = member;
    sql(s, "USE shop");
}
