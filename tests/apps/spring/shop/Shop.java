package shop;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.data.jpa.repository.config.EnableJpaRepositories;

/** A shop on JPA and Spring's cache, with the default keys and the default JDK serialiser. */
@SpringBootApplication(proxyBeanMethods = false)
@EnableCaching
@EnableJpaRepositories(considerNestedRepositories = true)
public class Shop {
    public static void main(String[] args) {
        SpringApplication.run(Shop.class, args);
    }
}
