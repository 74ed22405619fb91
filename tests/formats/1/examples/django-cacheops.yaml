# Django's auth and admin models, cached by django-cacheops 6.
# cacheops stores a result in q:MD5 and adds that key to one set for each equality filter of the query:
# conj:TABLE:COLUMN=VALUE, or conj:TABLE: when there is no such filter.
#
# A table needs one template for each combination of columns that your queries filter on.
# `SMEMBERS schemes:auth_user` lists those seen so far, in the order that the keys use:
# the member "a,b" needs 'conj:auth_user:a=<a>&b=<b>'.
mysql:
  host: 127.0.0.1
  user: unstale
  password: ${MYSQL_PASSWORD}
redis:
  url: redis://127.0.0.1:6379/0 # CACHEOPS_REDIS
rules:
  - table: django.auth_user
    delete_tagged:
      - 'conj:auth_user:'
      - 'conj:auth_user:id=<id>'
      - 'conj:auth_user:username=<username>'
      - 'conj:auth_user:email=<email>'
      - 'conj:auth_user:is_active=<is_active|bool>'
      - 'conj:auth_user:is_staff=<is_staff|bool>'
      - 'conj:auth_user:is_superuser=<is_superuser|bool>'

  - table: django.auth_group
    delete_tagged: ['conj:auth_group:', 'conj:auth_group:id=<id>', 'conj:auth_group:name=<name>']

  - table: django.auth_permission
    delete_tagged:
      - 'conj:auth_permission:'
      - 'conj:auth_permission:id=<id>'
      - 'conj:auth_permission:codename=<codename>'
      - 'conj:auth_permission:content_type_id=<content_type_id>'

  - table: django.auth_user_groups
    delete_tagged:
      - 'conj:auth_user_groups:'
      - 'conj:auth_user_groups:user_id=<user_id>'
      - 'conj:auth_user_groups:group_id=<group_id>'

  - table: django.auth_user_user_permissions
    delete_tagged:
      - 'conj:auth_user_user_permissions:'
      - 'conj:auth_user_user_permissions:user_id=<user_id>'
      - 'conj:auth_user_user_permissions:permission_id=<permission_id>'

  - table: django.auth_group_permissions
    delete_tagged:
      - 'conj:auth_group_permissions:'
      - 'conj:auth_group_permissions:group_id=<group_id>'
      - 'conj:auth_group_permissions:permission_id=<permission_id>'

  - table: django.django_admin_log
    delete_tagged:
      - 'conj:django_admin_log:'
      - 'conj:django_admin_log:id=<id>'
      - 'conj:django_admin_log:user_id=<user_id>'
      - 'conj:django_admin_log:content_type_id=<content_type_id>'

  - table: django.django_content_type
    delete_tagged: 'conj:django_content_type:'
