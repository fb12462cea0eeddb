package gcp

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/container/v1"

	"github.com/kfctl/kfctl/internal/fault"
)

// sharedNAT is the description of a NAT whose app has left it to other clusters. The last app to go deletes it.
const sharedNAT = "kfctl-shared"

// routerResource is the NAT without which private nodes could pull images only from Google.
// A network can have one such NAT in a region, so clusters share it.
func (c *Cloud) routerResource() *resource {
	want := &compute.Router{Name: c.name + "-nat", Description: c.mark(), Network: c.networkPath(), Nats: []*compute.RouterNat{{
		Name: "nodes", NatIpAllocateOption: "AUTO_ONLY", SourceSubnetworkIpRangesToNat: "ALL_SUBNETWORKS_ALL_IP_RANGES",
	}}}
	r := &resource{
		kind: "Router", name: want.Name, spec: want, removeShared: c.removeRouters,
		needs: []string{"compute.regionOperations.get", "compute.routers.create", "compute.routers.list"},
	}
	r.look = func(ctx context.Context) (finding, error) {
		routers, err := c.routers(ctx)
		if i := slices.IndexFunc(routers, c.givesNAT); i >= 0 {
			return finding{detail: "NAT by " + routers[i].Name}, err
		}
		if slices.ContainsFunc(routers, func(router *compute.Router) bool { return router.Name == want.Name }) {
			return finding{problem: fault.New(r.String(), "it exists, and gives network %s no NAT", c.network()).
				WithCure("delete it, or give the cluster another name")}, err
		}
		return absent(func(ctx context.Context) error {
			return c.doCompute(ctx, c.compute.Routers.Insert(c.gcp.Project, c.gcp.RegionName(), want).Context(ctx).Do)
		}), err
	}
	return r
}

func (c *Cloud) givesNAT(router *compute.Router) bool {
	return lastPart(router.Network) == c.network() && len(router.Nats) > 0
}

func (c *Cloud) routers(ctx context.Context) (all []*compute.Router, err error) {
	err = c.compute.Routers.List(c.gcp.Project, c.gcp.RegionName()).Pages(ctx, func(page *compute.RouterList) error {
		all = append(all, page.Items...)
		return nil
	})
	return all, err
}

// removeRouters runs once the app's cluster is gone, so any cluster that it finds is another's.
func (c *Cloud) removeRouters(ctx context.Context) (kept fault.List, err error) {
	routers, err := c.routers(ctx)
	err = eachUntilError(err, routers, func(router *compute.Router) error {
		where, isOwn := "Router "+router.Name, router.Description == c.mark()
		if !isOwn && (router.Description != sharedNAT || !c.gcp.PrivateNodes || !c.givesNAT(router)) {
			return nil
		}
		if len(router.Nats) > 1 || len(router.BgpPeers) > 0 || len(router.Interfaces) > 0 {
			kept.Add(fault.Warn(where, "it stays, and costs money, since someone has added a NAT, peer or interface to it").
				WithCure("remove those and run this command again, or delete the router yourself"))
			return nil
		}
		users, err := c.privateClusters(ctx, lastPart(router.Network))
		switch {
		case err != nil:
			return err
		case len(users) == 0:
			return c.doCompute(ctx, c.compute.Routers.Delete(c.gcp.Project, c.gcp.RegionName(), router.Name).Context(ctx).Do)
		case isOwn:
			handOver := c.compute.Routers.Patch(c.gcp.Project, c.gcp.RegionName(), router.Name, &compute.Router{Description: sharedNAT})
			if err := c.doCompute(ctx, handOver.Context(ctx).Do); err != nil {
				return err
			}
		}
		others := strings.Join(users, ", ")
		kept.Add(fault.Warn(where, "its NAT stays, and costs money, since other private clusters use it: %s", others).
			WithCure("it goes with the last of them that kfctl deletes; or run this command again when they are gone"))
		return nil
	})
	return kept, err
}

// privateClusters names the clusters in the app's region that need a NAT in a network.
func (c *Cloud) privateClusters(ctx context.Context, network string) (names []string, err error) {
	clusters, err := c.allClusters(ctx)
	for _, cluster := range clusters {
		hasPrivatePool := slices.ContainsFunc(cluster.NodePools, func(pool *container.NodePool) bool {
			return pool.NetworkConfig != nil && pool.NetworkConfig.EnablePrivateNodes
		})
		if c.inRegion(cluster.Location) && lastPart(cluster.Network) == network && (isPrivate(cluster) || hasPrivatePool) {
			names = append(names, cluster.Name)
		}
	}
	return names, err
}
