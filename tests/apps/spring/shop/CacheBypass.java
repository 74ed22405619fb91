package shop;

import org.springframework.cache.CacheManager;
import org.springframework.cache.annotation.CachingConfigurer;
import org.springframework.cache.interceptor.CacheResolver;
import org.springframework.cache.interceptor.SimpleCacheResolver;
import org.springframework.cache.support.NoOpCacheManager;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;

/** Keeps a request with the header X-Uncached away from Redis. */
@Configuration(proxyBeanMethods = false)
class CacheBypass implements CachingConfigurer {
    private final CacheResolver redis;
    private final CacheResolver none = new SimpleCacheResolver(new NoOpCacheManager());

    CacheBypass(@Lazy CacheManager caches) {
        redis = new SimpleCacheResolver(caches);
    }

    static boolean isAskedFor() {
        var current = (ServletRequestAttributes) RequestContextHolder.currentRequestAttributes();
        return current.getRequest().getHeader("X-Uncached") != null;
    }

    @Override
    public CacheResolver cacheResolver() {
        return call -> (isAskedFor() ? none : redis).resolveCaches(call);
    }
}
