# A site: three fleets, each of which needs the one before. See docs/reference/incidents.md#site.
version: 1
name: drill-site
state_dir: state
fleets:
  - {plan: drill-site-store.yaml}
  - {plan: drill-site-frontends.yaml, needs: [store]}
  - {plan: drill-site-producers.yaml, needs: [frontends]}
